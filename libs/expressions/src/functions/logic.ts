import type { Value } from '@weir/columns';
import { type Call, type Definition, type Definitions, define, MANY } from '../call.ts';
import type { Syntax } from '../syntax.ts';
import { sharing, strict, type Term } from '../term.ts';
import { BOOLEAN, isNested } from '../types.ts';

export function condition(call: Call, arg: Syntax, isGuarded = false): Term {
  const bind = (): Term => call.binder.bind(arg, BOOLEAN);
  const term = isGuarded ? call.binder.guarded(bind) : bind();
  if (term.type.kind !== 'boolean' && term.type.kind !== 'string') throw call.wrongType(term, 'a condition');
  return call.coerce(term, BOOLEAN, arg);
}

/** Three-valued AND (which `false` decides) and OR (which `true` decides), from left to right. */
function junction(operands: readonly Term[], decisive: boolean): Term {
  return {
    type: BOOLEAN,
    at(row) {
      let result: Value = !decisive;
      for (const operand of operands) {
        const value = operand.at(row);
        if (value === decisive) return decisive;
        if (value === null) result = null;
      }
      return result;
    },
  };
}

function junctionOperator(decisive: boolean): Definition {
  return define(2, MANY, (call) => {
    const operands = call.args.map((arg, index) => condition(call, arg, index > 0));
    return junction(operands, decisive);
  });
}

export function compare(call: Call, left: Term, right: Term, holds: (order: number) => boolean): Term {
  const ordering = call.ordering(left);
  return strict(BOOLEAN, [left, right], (a: Value, b: Value) => holds(ordering(a, b)));
}

function comparison(holds: (order: number) => boolean): Definition {
  return define(2, 2, (call) => {
    const [left, right] = call.unify(call.args) as [Term, Term];
    if (holds(-1) !== holds(1)) call.assertOrderIsKnown(left);
    return compare(call, left, right, holds);
  });
}

function nullSafeEquals(call: Call): Term {
  const [left, right] = call.unify(call.args) as [Term, Term];
  const ordering = call.ordering(left);
  return {
    type: BOOLEAN,
    at(row) {
      const a = left.at(row);
      const b = right.at(row);
      return a === null || b === null ? a === b : ordering(a, b) === 0;
    },
  };
}

function isIn(call: Call): Term {
  const [subject, ...choices] = call.unify(call.args) as [Term, ...Term[]];
  const isPrimitive = !isNested(subject.type) && subject.type.kind !== 'binary';
  if (isPrimitive && choices.every((choice) => choice.isConstant)) {
    const values = new Set(choices.map((choice) => choice.at(0)));
    const otherwise = values.has(null) ? null : false;
    return strict(BOOLEAN, [subject], (value: Value) => values.has(value) || otherwise);
  }
  return sharing(subject, (shared) => {
    const matches = choices.map((choice) => compare(call, shared, choice, (order) => order === 0));
    return junction(matches, true);
  });
}

function between(call: Call): Term {
  const [subject, low, high] = call.unify(call.args) as [Term, Term, Term];
  const atLeast = (a: Term, b: Term): Term => compare(call, a, b, (order) => order >= 0);
  call.assertOrderIsKnown(subject);
  return sharing(subject, (shared) => junction([atLeast(shared, low), atLeast(high, shared)], false));
}

function nullTest(expected: boolean): Definition {
  return define(1, 1, (call) => {
    const operand = call.term(0);
    return { type: BOOLEAN, at: (row) => (operand.at(row) === null) === expected };
  });
}

export const LOGIC: Definitions = {
  and: junctionOperator(false),
  or: junctionOperator(true),
  not: define(1, 1, (call) => strict(BOOLEAN, [condition(call, call.args[0]!)], (value: boolean) => !value)),
  '=': comparison((order) => order === 0),
  '<>': comparison((order) => order !== 0),
  '<': comparison((order) => order < 0),
  '<=': comparison((order) => order <= 0),
  '>': comparison((order) => order > 0),
  '>=': comparison((order) => order >= 0),
  '<=>': define(2, 2, nullSafeEquals),
  in: define(2, MANY, isIn),
  between: define(3, 3, between),
  isnull: nullTest(true),
  isnotnull: nullTest(false),
};
