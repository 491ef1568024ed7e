import type { Value } from '@weir/columns';
import { type Call, type Definition, type Definitions, define, MANY } from '../call.ts';
import { pathOf, type Syntax } from '../syntax.ts';
import { sharing, type Term } from '../term.ts';
import { BOOLEAN } from '../types.ts';
import { compare, condition } from './logic.ts';

/** There is one more result than there are tests: the last is for when none holds. */
function choose(call: Call, tests: readonly Term[], resultSyntax: readonly Syntax[]): Term {
  const results = call.unify(resultSyntax, call.hint, 0);
  return {
    type: results[0]!.type,
    at(row) {
      let branch = 0;
      while (branch < tests.length && tests[branch]!.at(row) !== true) branch++;
      return results[branch]!.at(row);
    },
  };
}

function splitBranches(args: readonly Syntax[]): { whens: Syntax[]; results: Syntax[] } {
  const isWhen = (index: number): boolean => index % 2 === 0 && index < args.length - 1;
  return { whens: args.filter((_, i) => isWhen(i)), results: args.filter((_, i) => !isWhen(i)) };
}

function caseWhen(call: Call): Term {
  const { whens, results } = splitBranches(call.args);
  const tests = whens.map((when, index) => condition(call, when, index > 0));
  return choose(call, tests, results);
}

function caseOf(call: Call): Term {
  const { whens, results } = splitBranches(call.args.slice(1));
  const [subject, ...choices] = call.unify([call.args[0]!, ...whens], undefined, 2) as [Term, ...Term[]];
  return sharing(subject, (shared) => {
    const tests = choices.map((choice) => compare(call, shared, choice, (order) => order === 0));
    return choose(call, tests, results);
  });
}

function coalesce(call: Call): Term {
  const operands = call.unify(call.args, call.hint, 1);
  return {
    type: operands[0]!.type,
    at(row) {
      for (const operand of operands) {
        const value = operand.at(row);
        if (value !== null) return value;
      }
      return null;
    },
  };
}

function nullIf(call: Call): Term {
  const [subject, unwanted] = call.unify(call.args) as [Term, Term];
  return sharing(subject, (shared) => {
    const isUnwanted = compare(call, shared, unwanted, (order) => order === 0);
    // In nullif(amount, ''), the empty text must never reach the conversion to a number.
    const isPath = pathOf(call.args[0]!) !== undefined;
    const kept = isPath ? call.binder.guarded(() => call.term(0, call.hint ?? subject.type)) : shared;
    return { type: kept.type, at: (row) => (isUnwanted.at(row) === true ? null : kept.at(row)) };
  });
}

/** Nulls are passed over. */
function extreme(sign: 1 | -1): Definition {
  return define(2, MANY, (call) => {
    const operands = call.unify(call.args, call.hint);
    if (!call.hint) call.assertOrderIsKnown(operands[0]!);
    const ordering = call.ordering(operands[0]!);
    return {
      type: operands[0]!.type,
      at(row) {
        let best: Value = null;
        for (const operand of operands) {
          const value = operand.at(row);
          if (value !== null && (best === null || sign * ordering(value, best) > 0)) best = value;
        }
        return best;
      },
    };
  });
}

export const CONDITIONALS: Definitions = {
  'case when': define(3, MANY, caseWhen),
  'case of': define(4, MANY, caseOf),
  if: define(3, 3, caseWhen),
  coalesce: define(1, MANY, coalesce),
  nvl: define(2, 2, coalesce),
  ifnull: define(2, 2, coalesce),
  nvl2: define(3, 3, (call) => {
    const subject = call.term(0);
    return choose(call, [{ type: BOOLEAN, at: (row) => subject.at(row) !== null }], call.args.slice(1));
  }),
  nullif: define(2, 2, nullIf),
  greatest: extreme(1),
  least: extreme(-1),
};
