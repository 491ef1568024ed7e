export { MONTH_NAMES, Zone } from './calendar.ts';
export {
  compileExpression,
  compilePredicate,
  conditionsOf,
  type ExpressionOptions,
  type Predicate,
  plainPathOf,
} from './compile.ts';
export { type ColumnStats, SkippingPredicate, type StatsOf } from './data-skipping.ts';
export { type Ordering, orderingOf } from './ordering.ts';
export { parseExpression } from './parser.ts';
export { fieldScope, type Scope, type ScopedName, type Slot } from './scope.ts';
export { ExpressionError, type Syntax } from './syntax.ts';
export { Incalculable } from './term.ts';
export { compileTimePattern } from './time-pattern.ts';
export { isIntegral, isNested, isTemporal } from './types.ts';
