import { type ColumnType, type Field, isSameName } from '@weir/columns';
import type { SourceText } from '@weir/config';
import {
  compileExpression,
  type ExpressionOptions,
  fieldScope,
  isNested,
  plainPathOf,
  type Scope,
  type ScopedName,
  type Slot,
  type Syntax,
} from '@weir/expressions';
import type { DecodeInput } from '@weir/formats';
import { type ColumnPath, columnAt } from '@weir/merge';
import { WeirError } from '@weir/runtime';
import { atSource, eventField, isFilledByName, isSameType, PlacedError } from '../plan/columns.ts';
import {
  type DeclaredColumn,
  ITEM_FIELD,
  KAFKA_FIELDS,
  named,
  PLAIN_KEY_FIELD,
  RESCUED_FIELD,
  type RowRules,
  type TableRule,
} from '../plan/plan.ts';
import { holdsDropped } from '../reshape/reshaping.ts';
import { Inputs, isScalarVariable, type Place, VARIABLE_NAMES } from './inputs.ts';
import { type Program, requireTextKey, requireTrue, requireValue, type Step } from './program.ts';

const BOOLEAN: ColumnType = { kind: 'boolean' };
const STRING: ColumnType = { kind: 'string' };

/** Only `rows` holds a record to the table's rules. For `tombstones`, the Kafka key stands in for the message. */
export type Purpose = 'rows' | 'filter' | 'deleteWhen' | 'events' | 'tombstones';

/** Compiles a column when it is first needed, so each step comes after those that it reads. */
export class ProgramBuilder {
  readonly inputs: Inputs;
  private readonly declaredFields: readonly Field[];
  readonly steps: Step[] = [];
  private readonly columnSlots = new Map<Field, Slot | 'compiling'>();
  /** For each computed slot, those that it reads. */
  private readonly operands = new Map<number, number[]>();
  rescuedSlot: Slot | undefined;
  /** Set while the Kafka key stands in for the message of a row. */
  private readsKey = false;

  constructor(
    readonly rules: RowRules,
    readonly purpose: Purpose,
  ) {
    this.inputs = new Inputs(rules);
    this.declaredFields = rules.declared.map(({ name }) => named(rules.fields, name)!);
  }

  program(unlessRescued: 'reject' | 'ignore'): Pick<Program, 'feeds' | 'steps'> {
    const feeds = this.inputs.feeds(this.rescuedSlot ? 'rescue' : unlessRescued, this.rescuedSlot?.index);
    return { feeds, steps: [...this.inputs.steps, ...this.steps] };
  }

  fillNew(type: ColumnType, stepFor: (slot: number) => Step): number {
    const { index } = this.inputs.newSlot(type);
    this.steps.push(stepFor(index));
    return index;
  }

  /** The message's top-level fields, in lower case, on which a slot depends. */
  fieldsReadBy(slot: number): Set<string> {
    const input = this.inputs.ofMessage.find((each) => each.slot === slot)?.input;
    if (input) {
      const names = (input.path.length > 1 ? input.via?.[0] : input.decoding)?.names ?? [input.path[0] ?? ''];
      return new Set(names.map((name) => name.toLowerCase()));
    }
    return new Set(this.operands.get(slot)?.flatMap((operand) => [...this.fieldsReadBy(operand)]));
  }

  valueAt(path: ColumnPath): number {
    const top = path.fields[0]!;
    if (path.fields.length === 1) return this.column(top).index;
    if (this.purpose !== 'rows' && isFilledByName(this.rules, top)) {
      return this.intoColumn(path.fields).index;
    }
    const whole = this.column(top).index;
    return this.fillNew(path.type, (slot) => ({ columns }) => {
      columns[slot] = columnAt(columns[whole]!, path);
    });
  }

  /** Reads the last of the fields as it fills its column. */
  private intoColumn(along: readonly Field[], isRequired = false): Slot {
    const { type, decoding } = along.at(-1)!;
    const [path, via] = [along.map(({ name }) => name), along.map((field) => field.decoding)];
    return this.decoded('message', { path, type, nullable: !isRequired, decoding, via });
  }

  /** Reads a field for an expression. The name of a column stands for the field that the column holds. */
  private fromMessage(
    reader: 'message' | 'aside',
    path: readonly string[],
    type: ColumnType,
    isRequired = false,
    isOriginal = this.inputs.readsDropped('row', path, type),
  ): Slot {
    const via = this.columnsAlong(path).map(({ name, decoding }) =>
      decoding?.isSpelledExactly || String(decoding?.names ?? name) !== name
        ? { names: decoding!.names, isSpelledExactly: decoding!.isSpelledExactly }
        : undefined,
    );
    const input = { path, type, nullable: !isRequired, decoding: via[path.length - 1], via };
    return this.decoded(isOriginal ? 'aside' : reader, input, { isOriginal });
  }

  private decoded(reader: 'message' | 'aside', input: DecodeInput, place?: Place): Slot {
    // What the key has in place of a message's field need not be written alike.
    if (this.readsKey)
      return this.inputs.decoded(
        'keyAsMessage',
        { ...input, nullable: true, decoding: { rescues: true } },
        place,
      );
    return this.inputs.decoded(this.purpose === 'tombstones' ? 'keyAsMessage' : reader, input, place);
  }

  /** The columns that hold the steps of a path, as far as there are any. */
  private columnsAlong(path: readonly string[]): Field[] {
    const along: Field[] = [];
    for (let fields = this.rules.fields; along.length < path.length; ) {
      const name = path[along.length]!;
      const field = fields.find(({ decoding }) => decoding?.names?.includes(name)) ?? named(fields, name);
      if (!field) break;
      along.push(field);
      fields = field.type.kind === 'struct' ? field.type.fields : [];
    }
    return along;
  }

  /** Tombstones have nothing but the Kafka key, so rows take their key from there too. */
  private fromKafkaKey(field: Field): Slot {
    const { name, type, decoding } = field;
    if (name === PLAIN_KEY_FIELD.name) {
      if (type.kind === 'string' && decoding?.isExact) this.steps.push(requireTextKey(name));
      return this.computed('$key', this.messageScope([]), { label: name, type });
    }
    // The message's field of the same name is no unknown one.
    if (this.purpose === 'rows') this.intoColumn([field]);
    const inputOf = (each: Field): DecodeInput =>
      isFilledByName(this.rules, each)
        ? { path: [each.name], type: each.type, nullable: true, decoding: each.decoding }
        : { path: [each.name], type: STRING, nullable: true };
    // All of the key's fields are asked for, since any other makes it a different key.
    for (const each of this.kafkaKeyFields) this.inputs.decoded('keyFields', inputOf(each));
    return this.inputs.decoded('keyFields', inputOf(field));
  }

  /** A computed part of the key: where the message lacks what it needs, the Kafka key has it. */
  private orFromKafkaKey(field: Field, ofMessage: Slot, compute: () => Slot): Slot {
    this.readsKey = true;
    const slots = { ofMessage, ofKey: compute() };
    this.readsKey = false;
    const pair = Object.keys(slots).map((name) => ({ ...field, name }));
    const scope = fieldScope(pair, ({ name }) => slots[name as keyof typeof slots].index);
    return this.computed('coalesce(ofMessage, ofKey)', scope, {
      label: `column ${field.name}`,
      type: field.type,
    });
  }

  private get kafkaKeyFields(): Field[] {
    const { write, fields } = this.rules;
    return write?.isKafkaKey ? (write.key ?? []).flatMap((name) => named(fields, name) ?? []) : [];
  }

  nulls(type: ColumnType): Slot {
    return this.computed('NULL', this.messageScope([]), { label: 'null', type });
  }

  get rescues(): boolean {
    return this.rules.unknownFields === 'rescue' || this.rules.unknownFields === 'add';
  }

  rescued(): Slot {
    this.rescuedSlot ??= this.inputs.newSlot(RESCUED_FIELD.type);
    return this.rescuedSlot;
  }

  column(field: Field): Slot {
    const known = this.columnSlots.get(field);
    if (known === 'compiling') {
      throw new WeirError('usage', 'circular_column', `column ${field.name} depends on itself`);
    }
    if (known) return known;
    this.columnSlots.set(field, 'compiling');
    const declared = named(this.rules.declared, field.name);
    const isRequired = this.purpose === 'rows' && this.isNotNull(field);
    const slot = this.fill(field, declared, isRequired);
    this.columnSlots.set(field, slot);
    const missing = { code: 'missing_value', message: `column ${field.name} is NOT NULL, but has no value` };
    if (isRequired) this.steps.push(requireValue(slot.index, missing));
    const generated = declared?.from && named(this.rules.generated, field.name);
    if (generated && this.purpose === 'rows') this.enforceGenerated(field, generated.sql);
    return slot;
  }

  isNotNull(field: Field): boolean {
    return !field.nullable || named(this.rules.declared, field.name)?.nullable === false;
  }

  private fill(field: Field, declared: DeclaredColumn | undefined, isRequired: boolean): Slot {
    const { name, type } = field;
    const label = `column ${name}`;
    if (declared?.from) {
      const { from } = declared;
      const { text, secrets } = from;
      const scope = this.messageScope(this.declaredFields.slice(0, this.rules.declared.indexOf(declared)));
      const isKey = this.purpose === 'rows' && this.kafkaKeyFields.includes(field);
      const compute = (): Slot =>
        atSource(from, label, () => {
          const path = this.directPath(text, field, scope);
          if (!path) return this.computed(text, scope, { label, type, secrets });
          return this.fromMessage('message', path, type, isRequired && !isKey);
        });
      return isKey && !this.readsKey ? this.orFromKafkaKey(field, compute(), compute) : compute();
    }
    const generated = named(this.rules.generated, name);
    if (generated) return this.tableExpression(`generated column ${name}`, generated.sql, type);
    if (named([RESCUED_FIELD], name)) {
      return this.rescues ? this.rescued() : this.nulls(type);
    }
    if (named([ITEM_FIELD], name)) return this.inputs.item();
    const kafkaField = named(KAFKA_FIELDS, name);
    if (kafkaField) return this.inputs.scalarVariable(kafkaField.name.replace('_kafka_', '$'));
    const ofEvent = eventField(this.rules, name);
    if (ofEvent === '_position' && this.rules.write?.mode === 'upsert') return this.inputs.ofEvent('stamp');
    if (ofEvent) return this.inputs.ofEvent(ofEvent);
    if (this.kafkaKeyFields.includes(field)) return this.fromKafkaKey(field);
    return this.intoColumn([field], isRequired);
  }

  /** The path in the message, if the decoder can fill the column with no expression after it. */
  private directPath(text: string, field: Field, scope: Scope): readonly string[] | undefined {
    const plain = plainPathOf(text);
    if (!plain || scope.hasColumn(plain.root)) return undefined;
    // A decoder refuses the extra digits that a CAST to decimal rounds.
    const { castTo } = plain;
    if (castTo && (castTo.kind === 'decimal' || !isSameType(castTo, field.type))) return undefined;
    const path = this.messagePath(plain.root, plain.members);
    if (!path || (path.length === 0 && field.type.kind === 'binary')) return undefined;
    // Neither a date taken from a timestamp nor the message's whole text stands in for a field's own column.
    const isRename = field.type.kind !== 'date' && (path.length > 0 || field.type.kind !== 'string');
    return !isRename && this.mayBecomeColumn(path) ? undefined : path;
  }

  /** Under `add`, using a field in an expression must not keep it from getting a column. */
  private mayBecomeColumn(path: readonly string[]): boolean {
    if (this.rules.unknownFields !== 'add') return false;
    const along = this.columnsAlong(path);
    const last = along.at(-1);
    if (!last) return true;
    if (!isFilledByName(this.rules, along[0]!)) return false;
    // Spelled otherwise, it may be a field of its own.
    return (
      isNested(last.type) ||
      along.some(({ name, decoding }, depth) => !(decoding?.names ?? [name]).includes(path[depth]!))
    );
  }

  /** A name is one of `columns`, or else a field of the message. */
  private messageScope(columns: readonly Field[]): Scope {
    const { inputs } = this;
    const table = this.tableScope(columns);
    const isItem = ({ name }: ScopedName): boolean =>
      !!this.rules.reshaping?.splitBy && isSameName(name, ITEM_FIELD.name);
    return {
      names: [...table.names, ...VARIABLE_NAMES],
      hasColumn: (name) =>
        name.isVariable
          ? isScalarVariable(name)
          : table.hasColumn(name) || !!eventField(this.rules, name.name) || isItem(name),
      column: (name) => {
        if (name.isVariable) return inputs.scalarVariable(name.name);
        if (isItem(name)) return inputs.item();
        // The column `_position` of a current state holds more than the position.
        const ofEvent = eventField(this.rules, name.name);
        const isComputed = table.hasColumn(name) && named(this.rules.declared, name.name)?.from;
        return ofEvent && !isComputed ? inputs.ofEvent(ofEvent) : table.column(name);
      },
      openField: (root, members, type) => {
        const path = this.messagePath(root, members);
        if (path) return this.hiddenInput(path, type);
        if (root.name.toLowerCase() === '$value') return this.ofEnvelope(members, type);
        if (root.name.toLowerCase() === '$key') return inputs.key(members, type);
        return root.name.toLowerCase() === '$headers' ? inputs.headers(members, type) : undefined;
      },
      droppedText: (root, members, inside, type) => {
        const isComputed =
          !root.isVariable && table.hasColumn(root) && named(this.rules.declared, root.name)?.from;
        if (isComputed) return undefined;
        const path = this.messagePath(root, members);
        if (path)
          return inputs.readsDropped('row', [...path, ...inside], type)
            ? this.fromMessage('aside', path, STRING, false, true)
            : undefined;
        const isDropped =
          root.name.toLowerCase() === '$value' && inputs.readsDropped('value', [...members, ...inside], type);
        return isDropped ? this.ofEnvelope(members, STRING, true) : undefined;
      },
    };
  }

  /** The path into the message that a name stands for, if it does. `$value` is the whole event, or all that was split. */
  private messagePath(root: ScopedName, members: readonly string[]): readonly string[] | undefined {
    const { encodings, reshaping } = this.rules;
    if (!root.isVariable) return [root.name, ...members];
    return root.name.toLowerCase() === '$value' && !encodings.areChangeEvents && !reshaping?.splitBy
      ? members
      : undefined;
  }

  private ofEnvelope(
    path: readonly string[],
    type: ColumnType,
    isOriginal = this.inputs.readsDropped('value', path, type),
  ): Slot {
    if (path.length === 0 && type.kind === 'binary') return this.inputs.rawValue();
    // On the way to an exploded array, a path goes through the elements that enclose the row's own.
    const explode = this.rules.reshaping?.explode ?? [];
    let depth = 0;
    while (depth < path.length - 1 && isSameName(path[depth]!, explode[depth])) depth++;
    const place = {
      isOriginal,
      level: depth > 0 ? depth + 1 : undefined,
    };
    return this.inputs.decoded('envelope', { path: path.slice(depth), type, nullable: true }, place);
  }

  private hiddenInput(path: readonly string[], type: ColumnType): Slot {
    if (path.length === 0 && type.kind === 'binary') return this.inputs.rawValue();
    // Looking at the whole message must not make every one of its fields a known one.
    const reader = path.length === 0 || this.mayBecomeColumn(path) ? 'aside' : 'message';
    return this.fromMessage(reader, path, type);
  }

  private tableScope(columns: readonly Field[]): Scope {
    return fieldScope(columns, (field) => this.column(field).index);
  }

  /** A filter or check means the same before and after `add` has given one of its fields a column. */
  condition(source: SourceText, label: string, part?: Syntax): number {
    const { text, secrets } = source;
    const { rules } = this;
    const isStable = (field: Field): boolean =>
      (rules.unknownFields !== 'add' && !holdsDropped(rules.reshaping?.drop?.row ?? [], field)) ||
      !isFilledByName(rules, field) ||
      !!named(rules.declared, field.name);
    const scope = this.messageScope(rules.fields.filter(isStable));
    return atSource(source, label, () => this.computed(text, scope, { label, type: BOOLEAN, part, secrets }))
      .index;
  }

  private computed(text: string, scope: Scope, options: Omit<ExpressionOptions, 'timeZone'>): Slot {
    const operands: number[] = [];
    const expression = compileExpression(text, withSlotLog(scope, operands), {
      ...options,
      timeZone: this.rules.timeZone,
    });
    const slot = this.inputs.newSlot(expression.type);
    this.operands.set(slot.index, operands);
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
      const message = `Weir cannot evaluate the table's ${label}: ${cause.message}`;
      throw new PlacedError('stop', 'unsupported_table_rule', message, {
        hint: 'Drop or rewrite that rule with the engine that made it, or write to another table.',
        cause,
      });
    }
  }

  enforce({ label, sql, fault: own }: TableRule): void {
    const fault = own ?? {
      code: 'constraint_violated',
      message: `the table's ${label} does not hold: ${sql}`,
    };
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
}

/** The same scope, which also lists the slots that it hands out. */
function withSlotLog(scope: Scope, slots: number[]): Scope {
  const noted = <T extends Slot | undefined>(slot: T): T => {
    if (slot) slots.push(slot.index);
    return slot;
  };
  const { openField } = scope;
  const column: Scope['column'] = (name) => noted(scope.column(name));
  return openField
    ? { ...scope, column, openField: (...args) => noted(openField(...args)) }
    : { ...scope, column };
}
