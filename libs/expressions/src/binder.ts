import {
  type Column,
  type ColumnType,
  formatColumnType,
  isNumeric,
  isSameName,
  type StructColumn,
  type Value,
} from '@weir/columns';
import { closest, distance } from 'fastest-levenshtein';
import type { Zone } from './calendar.ts';
import { Call, type Definition } from './call.ts';
import { castTerm } from './casts.ts';
import { lookUp } from './functions/collections.ts';
import type { Scope, Slot } from './scope.ts';
import {
  type CallSyntax,
  type CastSyntax,
  ExpressionError,
  type Member,
  type Name,
  pathOf,
  type Syntax,
} from './syntax.ts';
import {
  constant,
  Incalculable,
  isNullConstant,
  nullOnFault,
  sharing,
  storedTerm,
  strict,
  type Term,
} from './term.ts';
import { isNested, isTemporal, STRING } from './types.ts';

const ARITHMETIC = new Set(['+', '-', '*', '/', '%', 'div', 'mod', 'pmod', 'negative', 'abs']);
const NOT_REPEATABLE = new Set(['now', 'current_date', 'current_timestamp', 'rand', 'random', 'uuid']);
const EPOCH_HINT =
  'Say which unit it is in: timestamp_seconds(...), timestamp_millis(...) or timestamp_micros(...).';

function suggest(name: string, known: readonly string[]): string | undefined {
  const nearest = known.length > 0 ? closest(name, known) : undefined;
  const isNear = nearest !== undefined && distance(name, nearest) <= Math.max(2, name.length / 2);
  return isNear ? `Did you mean ${nearest}?` : undefined;
}

/**
 * Resolves names and checks types, turning syntax into terms.
 *
 * A field of the message is *open*: it has no type until its use gives it one. So the type that the
 * surroundings want travels down the tree as a hint.
 */
export class Binder {
  /** What the terms read. Set before each evaluation. */
  columns: readonly Column[] = [];
  private isGuarded = false;

  constructor(
    private readonly text: string,
    private readonly scope: Scope,
    private readonly functions: ReadonlyMap<string, Definition>,
    readonly zone: Zone,
  ) {}

  error(syntax: Syntax, problem: string, hint?: string): ExpressionError {
    return new ExpressionError(this.text, syntax.at, problem, hint);
  }

  bind(syntax: Syntax, hint?: ColumnType): Term {
    switch (syntax.kind) {
      case 'literal':
        return constant(syntax.type, syntax.value);
      case 'name':
        return this.openField(syntax, hint) ?? this.column(syntax);
      case 'member':
        return this.openField(syntax, hint) ?? this.member(syntax, hint);
      case 'cast':
        return this.explicitCast(syntax);
      case 'call':
        return this.call(syntax, hint);
      case 'interval':
        throw this.error(syntax, 'An interval can only be added to or subtracted from a date or timestamp');
    }
  }

  /**
   * Binds something that only some rows will evaluate. Open fields in it are read as text and converted when
   * asked for, or the decoder would refuse records over a value that nothing looks at.
   */
  guarded(bind: () => Term): Term {
    const wasGuarded = this.isGuarded;
    this.isGuarded = true;
    const term = bind();
    this.isGuarded = wasGuarded;
    return term;
  }

  isOpen(syntax: Syntax): boolean {
    if (syntax.kind === 'member') return this.isOpen(syntax.of);
    if (syntax.kind === 'name') return this.scope.openField !== undefined && !this.scope.hasColumn(syntax);
    if (syntax.kind !== 'call') return false;
    if (syntax.name === '[]') return this.isOpen(syntax.args[0]!);
    return ARITHMETIC.has(syntax.name) && syntax.args.some((arg) => this.isOpen(arg));
  }

  /** A cast that nobody wrote. Unlike CAST, it never guesses that a number counts seconds. */
  coerce(syntax: Syntax, term: Term, type: ColumnType): Term {
    if (isNumeric(term.type) && isTemporal(type)) {
      throw this.error(syntax, `A number is not a ${type.kind}`, EPOCH_HINT);
    }
    if (isTemporal(term.type) && isNumeric(type)) {
      const hint = 'Use unix_seconds(...), unix_millis(...) or unix_date(...).';
      throw this.error(syntax, `A ${term.type.kind} is not a number`, hint);
    }
    return this.cast(syntax, term, type, false);
  }

  private cast(syntax: Syntax, term: Term, type: ColumnType, orNull: boolean): Term {
    if (isNullConstant(term)) return constant(type, null);
    const checked = castTerm(term, type, this.zone);
    if (!checked) {
      const problem = `Cannot turn ${formatColumnType(term.type)} into ${formatColumnType(type)}`;
      throw this.error(syntax, problem, isNumeric(term.type) && isTemporal(type) ? EPOCH_HINT : undefined);
    }
    const cast = orNull ? nullOnFault(checked) : checked;
    if (!term.isConstant) return cast;
    try {
      return constant(type, cast.at(0));
    } catch (error) {
      throw error instanceof Incalculable ? this.error(syntax, `Bad literal: ${error.reason}`) : error;
    }
  }

  private explicitCast(syntax: CastSyntax): Term {
    const { operand, type } = syntax;
    if (syntax.orNull) return this.tryCast(syntax);
    // A decoder would refuse the extra digits that a cast to decimal is meant to round.
    const term =
      type.kind === 'decimal' ? this.guarded(() => this.bind(operand, type)) : this.bind(operand, type);
    return this.cast(syntax, term, type, false);
  }

  /** Only the conversion is forgiven: a fault in the operand itself still counts. */
  private tryCast(syntax: CastSyntax): Term {
    const { operand, type } = syntax;
    // An open field is converted while it is bound.
    if (pathOf(operand) && this.isOpen(operand))
      return nullOnFault(this.guarded(() => this.bind(operand, type)));
    const isArithmetic = operand.kind === 'call' && ARITHMETIC.has(operand.name);
    const term = this.bind(operand, isArithmetic || isNested(type) ? type : STRING);
    if (term.isConstant || term.stored) return this.cast(syntax, term, type, true);
    return sharing(term, (shared) => this.cast(syntax, shared, type, true));
  }

  /** For a function that reads only one part of a field's JSON. Undefined if the field as it is stored will do. */
  droppedText(syntax: Syntax, inside: readonly string[], type: ColumnType): Term | undefined {
    const path = pathOf(syntax);
    const slot = path && this.scope.droppedText?.(path.root, path.members, inside, type);
    return slot && this.slotTerm(slot);
  }

  private slotTerm({ index, type }: Slot): Term {
    return storedTerm(type, () => this.columns[index]!);
  }

  private column(name: Name): Term {
    if (this.scope.hasColumn(name)) return this.slotTerm(this.scope.column(name));
    const known = this.scope.names;
    const hint = suggest(name.name, known) ?? `The columns are: ${known.join(', ') || 'none'}.`;
    throw this.error(name, `There is no column ${name.name}`, hint);
  }

  private openField(syntax: Syntax, hint: ColumnType = STRING): Term | undefined {
    const path = pathOf(syntax);
    if (!path || !this.isOpen(path.root)) return undefined;
    const asText = this.isGuarded && !isNested(hint) && hint.kind !== 'binary';
    const slot = this.scope.openField?.(path.root, path.members, asText ? STRING : hint);
    if (!slot) {
      const variables = this.scope.names.filter((name) => name.startsWith('$'));
      const advice = suggest(path.root.name, variables) ?? `There are: ${variables.join(', ')}.`;
      throw this.error(syntax, `There is no ${[path.root.name, ...path.members].join('.')}`, advice);
    }
    let term = this.slotTerm(slot);
    // Raw keys and headers are bytes, and anything but bytes is read from their text.
    if (term.type.kind === 'binary' && hint.kind !== 'binary') term = this.cast(syntax, term, STRING, false);
    return term.type.kind === 'string' ? this.cast(syntax, term, hint, false) : term;
  }

  private member(syntax: Member, hint: ColumnType = STRING): Term {
    const { name } = syntax;
    const parent = this.bind(syntax.of, { kind: 'struct', fields: [{ name, type: hint, nullable: true }] });
    if (parent.type.kind === 'map') {
      return lookUp(parent, this.coerce(syntax, constant(STRING, name), parent.type.key));
    }
    if (parent.type.kind !== 'struct') {
      throw this.error(syntax, `A value of type ${formatColumnType(parent.type)} has no field ${name}`);
    }
    const names = parent.type.fields.map((field) => field.name);
    const index = names.findIndex((candidate) => isSameName(candidate, name));
    if (index < 0) throw this.error(syntax, `There is no field ${name}`, suggest(name, names));
    const { type } = parent.type.fields[index]!;
    const { stored } = parent;
    if (stored) return storedTerm(type, () => (stored() as StructColumn).children[index]!);
    return strict(type, [parent], (values: readonly Value[]) => values[index]!);
  }

  private call(syntax: CallSyntax, hint: ColumnType | undefined): Term {
    const { name, args } = syntax;
    const definition = this.functions.get(name);
    if (NOT_REPEATABLE.has(name)) {
      const advice = 'A record must give the same row whenever it is read. $timestamp is its time in Kafka.';
      throw this.error(syntax, `${name} is not available`, advice);
    }
    if (!definition) {
      const names = [...this.functions.keys()].filter((known) => /^\w+$/.test(known));
      throw this.error(syntax, `There is no function ${name}`, suggest(name, names));
    }
    const [least, most] = definition.arity;
    if (args.length < least || args.length > most) {
      const upTo = most === Number.POSITIVE_INFINITY ? 'or more' : `to ${most}`;
      const count = least === most ? `${least}` : `${least} ${upTo}`;
      throw this.error(syntax, `${name} takes ${count} argument${most === 1 ? '' : 's'}, not ${args.length}`);
    }
    return definition.bind(new Call(this, syntax, hint));
  }
}
