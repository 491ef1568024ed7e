import type { ColumnType, Value } from '@weir/columns';
import { WeirError } from '@weir/runtime';

interface Located {
  /** Where it starts in the text, counted from 0. */
  readonly at: number;
}

export interface Literal extends Located {
  readonly kind: 'literal';
  readonly type: ColumnType;
  readonly value: Value;
}

export interface Name extends Located {
  readonly kind: 'name';
  readonly name: string;
  /** `$key` and its like. The same text in backquotes is an ordinary name. */
  readonly isVariable: boolean;
}

/** `of.name`, and `of['name']`. */
export interface Member extends Located {
  readonly kind: 'member';
  readonly of: Syntax;
  readonly name: string;
}

/** Operators are calls too, under names such as `+`, `and` and `case`. */
export interface CallSyntax extends Located {
  readonly kind: 'call';
  readonly name: string;
  readonly args: readonly Syntax[];
}

export interface CastSyntax extends Located {
  readonly kind: 'cast';
  readonly operand: Syntax;
  readonly type: ColumnType;
  /** `try_cast`: null for a value that does not fit. */
  readonly orNull: boolean;
}

/** Months and days follow the calendar, so neither is a fixed number of microseconds. */
export interface Interval {
  readonly months: number;
  readonly days: number;
  readonly micros: bigint;
}

export interface IntervalSyntax extends Located, Interval {
  readonly kind: 'interval';
}

export type Syntax = Literal | Name | Member | CallSyntax | CastSyntax | IntervalSyntax;

const QUOTED_CHARACTERS = 120;

/** A mistake in the text of an expression, found before any row is read. */
export class ExpressionError extends WeirError {
  constructor(
    text: string,
    at: number,
    readonly problem: string,
    hint?: string,
  ) {
    const start = Math.max(0, at - QUOTED_CHARACTERS / 2);
    const end = start + QUOTED_CHARACTERS;
    const excerpt = `${start > 0 ? '...' : ''}${text.slice(start, end).trim()}${end < text.length ? '...' : ''}`;
    super('usage', 'bad_expression', `${problem}, at character ${at + 1} of: ${excerpt}`, { hint });
  }
}

/** The names along `a.b['c']`, if the expression is nothing more than that. */
export function pathOf(syntax: Syntax): { root: Name; members: string[] } | undefined {
  if (syntax.kind === 'name') return { root: syntax, members: [] };
  if (syntax.kind !== 'member') return undefined;
  const path = pathOf(syntax.of);
  path?.members.push(syntax.name);
  return path;
}
