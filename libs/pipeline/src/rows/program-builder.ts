import type { ColumnType, Field } from '@weir/columns';
import type { SourceText } from '@weir/config';
import { WeirError } from '@weir/errors';
import {
  compileExpression,
  type ExpressionOptions,
  fieldScope,
  isNested,
  plainPathOf,
  type Scope,
  type Slot,
} from '@weir/expressions';
import { atOrigin, isSameType, PlacedError } from './declared-columns.ts';
import { Inputs, isScalarVariable, messagePath, VARIABLE_NAMES } from './inputs.ts';
import type { Program, Step } from './program.ts';
import { requirePartitionText, requireTrue, requireValue } from './row-checks.ts';
import type { DeclaredColumn, RowRules } from './row-plan.ts';
import { KAFKA_FIELDS, named, RESCUED_FIELD, SYSTEM_FIELDS } from './system-columns.ts';

const BOOLEAN: ColumnType = { kind: 'boolean' };

export interface RowProgram extends Program {
  /** One for each of the table's columns. */
  readonly outputSlots: readonly number[];
  /** The fields with no column, even where the table has no `_rescued` to keep them in. */
  readonly rescuedSlot: number | undefined;
}

/** Whether the column simply holds the message's field of the same name. */
export function isFilledByName(rules: RowRules, { name }: Field): boolean {
  return !named(rules.declared, name)?.from && !named(SYSTEM_FIELDS, name) && !named(rules.generated, name);
}

export function compileRows(rules: RowRules): RowProgram {
  return new ProgramBuilder(rules, { enforcesNotNull: true }).rows();
}

/** Reads only what the filter needs, to tell whether a record that does not fit was wanted at all. */
export function compileFilter(rules: RowRules): Program | undefined {
  return rules.filter && new ProgramBuilder(rules, { enforcesNotNull: false }).filterOnly();
}

/** Compiles a column when it is first needed, so each step comes after those that it reads. */
class ProgramBuilder {
  private readonly inputs: Inputs;
  private readonly declaredFields: readonly Field[];
  private readonly steps: Step[] = [];
  private readonly columnSlots = new Map<Field, Slot | 'compiling'>();
  private rescuedSlot: Slot | undefined;

  constructor(
    private readonly rules: RowRules,
    private readonly options: { readonly enforcesNotNull: boolean },
  ) {
    this.inputs = new Inputs(rules);
    this.declaredFields = rules.declared.map(({ name }) => named(rules.fields, name)!);
  }

  rows(): RowProgram {
    const { rules } = this;
    const outputSlots = rules.fields.map((field) => this.column(field).index);
    for (const name of rules.partitionColumns) this.guardPartition(named(rules.fields, name)!);
    for (const { name, condition } of rules.checks) {
      const slot = this.condition(condition, `check ${name}`);
      const fault = { code: 'check_failed', message: `check ${name} is false: ${condition.text}` };
      this.steps.push(requireTrue(slot, fault, { nullPasses: true }));
    }
    for (const { label, sql } of rules.constraints) this.enforce(label, sql);
    if (this.rescues) this.rescued();
    const program = this.finish(rules.unknownFields === 'reject' ? 'reject' : 'ignore');
    return { ...program, outputSlots, rescuedSlot: this.rescuedSlot?.index };
  }

  filterOnly(): Program {
    const program = this.finish('ignore');
    // With so few inputs, `_rescued` would hold other fields than it does in a row.
    if (this.rescuedSlot) return { feeds: [], steps: [], filterSlot: undefined };
    // A filter on keys or headers alone can turn away messages of any format.
    return { ...program, feeds: program.feeds.filter((feed) => feed.slots.length > 0) };
  }

  private finish(unlessRescued: 'reject' | 'ignore'): Program {
    const filterSlot = this.rules.filter && this.condition(this.rules.filter, 'filter');
    const feeds = this.inputs.feeds(this.rescuedSlot ? 'rescue' : unlessRescued, this.rescuedSlot?.index);
    return { feeds, steps: [...this.inputs.steps, ...this.steps], filterSlot };
  }

  private get rescues(): boolean {
    return this.rules.unknownFields === 'rescue' || this.rules.unknownFields === 'add';
  }

  private rescued(): Slot {
    this.rescuedSlot ??= this.inputs.newSlot(RESCUED_FIELD.type);
    return this.rescuedSlot;
  }

  private column(field: Field): Slot {
    const known = this.columnSlots.get(field);
    if (known === 'compiling') {
      throw new WeirError('usage', 'circular_column', `column ${field.name} depends on itself`);
    }
    if (known) return known;
    this.columnSlots.set(field, 'compiling');
    const declared = named(this.rules.declared, field.name);
    const isRequired = this.options.enforcesNotNull && this.isNotNull(field);
    const slot = this.fill(field, declared, isRequired);
    this.columnSlots.set(field, slot);
    if (isRequired) this.steps.push(requireValue(slot.index, field.name));
    const generated = declared?.from && named(this.rules.generated, field.name);
    if (generated && this.options.enforcesNotNull) this.enforceGenerated(field, generated.sql);
    return slot;
  }

  private isNotNull(field: Field): boolean {
    return !field.nullable || named(this.rules.declared, field.name)?.nullable === false;
  }

  private fill(field: Field, declared: DeclaredColumn | undefined, isRequired: boolean): Slot {
    const { name, type } = field;
    const label = `column ${name}`;
    if (declared?.from) {
      const { text, origin } = declared.from;
      const scope = this.messageScope(this.declaredFields.slice(0, this.rules.declared.indexOf(declared)));
      return atOrigin(origin, label, () => {
        const path = this.directPath(text, field, scope);
        if (!path) return this.computed(text, scope, { label, type });
        return this.inputs.decoded('message', { path, type, nullable: !isRequired });
      });
    }
    const generated = named(this.rules.generated, name);
    if (generated) return this.tableExpression(`generated column ${name}`, generated.sql, type);
    if (named([RESCUED_FIELD], name)) {
      return this.rescues ? this.rescued() : this.computed('NULL', this.messageScope([]), { label, type });
    }
    const kafkaField = named(KAFKA_FIELDS, name);
    if (kafkaField) return this.inputs.scalarVariable(kafkaField.name.replace('_kafka_', '$'));
    return this.inputs.decoded('message', { path: [name], type, nullable: !isRequired });
  }

  /** The path in the message, if the decoder can fill the column with no expression after it. */
  private directPath(text: string, field: Field, scope: Scope): readonly string[] | undefined {
    const plain = plainPathOf(text);
    if (!plain || scope.hasColumn(plain.root)) return undefined;
    // A decoder refuses the extra digits that a CAST to decimal rounds.
    const { castTo } = plain;
    if (castTo && (castTo.kind === 'decimal' || !isSameType(castTo, field.type))) return undefined;
    const path = messagePath(plain.root, plain.members);
    if (!path || (path.length === 0 && field.type.kind === 'binary')) return undefined;
    // Neither a date taken from a timestamp nor the message's whole text stands in for a field's own column.
    const isRename = field.type.kind !== 'date' && (path.length > 0 || field.type.kind !== 'string');
    return !isRename && this.mayBecomeColumn(path) ? undefined : path;
  }

  /** Under `add`, using a field in an expression must not keep it from getting a column. */
  private mayBecomeColumn([root, ...members]: readonly string[]): boolean {
    if (this.rules.unknownFields !== 'add') return false;
    const column = root === undefined ? undefined : named(this.rules.fields, root);
    if (!column) return true;
    if (!isFilledByName(this.rules, column)) return false;
    let type: ColumnType | undefined = column.type;
    for (const member of members) if (type?.kind === 'struct') type = named(type.fields, member)?.type;
    return type === undefined || isNested(type);
  }

  /** A name is one of `columns`, or else a field of the message. */
  private messageScope(columns: readonly Field[]): Scope {
    const { inputs } = this;
    const table = this.tableScope(columns);
    return {
      names: [...table.names, ...VARIABLE_NAMES],
      hasColumn: (name) => (name.isVariable ? isScalarVariable(name) : table.hasColumn(name)),
      column: (name) => (name.isVariable ? inputs.scalarVariable(name.name) : table.column(name)),
      openField: (root, members, type) => {
        const path = messagePath(root, members);
        if (path) return this.hiddenInput(path, type);
        if (root.name.toLowerCase() === '$key') return inputs.key(members, type);
        return root.name.toLowerCase() === '$headers' ? inputs.headers(members, type) : undefined;
      },
    };
  }

  private hiddenInput(path: readonly string[], type: ColumnType): Slot {
    if (path.length === 0 && type.kind === 'binary') return this.inputs.rawValue();
    // Looking at the whole message must not make every one of its fields a known one.
    const reader = path.length === 0 || this.mayBecomeColumn(path) ? 'aside' : 'message';
    return this.inputs.decoded(reader, { path, type, nullable: true });
  }

  private tableScope(columns: readonly Field[]): Scope {
    return fieldScope(columns, (field) => this.column(field).index);
  }

  /** A filter or check means the same before and after `add` has given one of its fields a column. */
  private condition({ text, origin }: SourceText, label: string): number {
    const { rules } = this;
    const isStable = (field: Field): boolean =>
      rules.unknownFields !== 'add' || !isFilledByName(rules, field) || !!named(rules.declared, field.name);
    const scope = this.messageScope(rules.fields.filter(isStable));
    return atOrigin(origin, label, () => this.computed(text, scope, { label, type: BOOLEAN })).index;
  }

  private computed(text: string, scope: Scope, options: Omit<ExpressionOptions, 'timeZone'>): Slot {
    const expression = compileExpression(text, scope, { ...options, timeZone: this.rules.timeZone });
    const slot = this.inputs.newSlot(expression.type);
    this.steps.push(({ columns, records, onFault }) => {
      columns[slot.index] = expression.evaluate(columns, records.length, onFault);
    });
    return slot;
  }

  /** Writing without a rule that the table holds would break it for its other users. */
  private tableExpression(label: string, sql: string, type: ColumnType): Slot {
    try {
      return this.computed(sql, this.tableScope(this.rules.fields), {
        label,
        type,
        doubleQuotedColumns: true,
      });
    } catch (cause) {
      if (!(cause instanceof WeirError) || cause instanceof PlacedError) throw cause;
      throw new PlacedError(
        'stop',
        'unsupported_table_rule',
        `Weir cannot evaluate the table's ${label}: ${cause.message}`,
        {
          hint: 'Drop or rewrite that rule with the engine that made it, or write to another table.',
          cause,
        },
      );
    }
  }

  private enforce(label: string, sql: string): void {
    const fault = { code: 'constraint_violated', message: `the table's ${label} does not hold: ${sql}` };
    const slot = this.tableExpression(label, sql, BOOLEAN);
    this.steps.push(requireTrue(slot.index, fault, { nullPasses: false }));
  }

  private enforceGenerated(field: Field, sql: string): void {
    const label = `generated column ${field.name}`;
    const slots = { given: this.column(field), expected: this.tableExpression(label, sql, field.type) };
    const pair = Object.keys(slots).map((name) => ({ ...field, name }));
    const scope = fieldScope(pair, ({ name }) => slots[name as keyof typeof slots].index);
    const fault = { code: 'constraint_violated', message: `the table's ${label} must equal: ${sql}` };
    const agrees = this.computed('given <=> expected', scope, { label, type: BOOLEAN });
    this.steps.push(requireTrue(agrees.index, fault, { nullPasses: false }));
  }

  private guardPartition(field: Field): void {
    if (field.type.kind !== 'string' && field.type.kind !== 'binary') return;
    this.steps.push(
      requirePartitionText(this.column(field).index, { ...field, nullable: !this.isNotNull(field) }),
    );
  }
}
