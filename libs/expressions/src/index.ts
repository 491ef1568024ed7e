export { Zone } from './calendar.ts';
export * from './compile.ts';
export { parseExpression } from './parser.ts';
export * from './predicate.ts';
export * from './scope.ts';
export { ExpressionError, type Syntax } from './syntax.ts';
export { Incalculable } from './term.ts';
export { compileTimePattern } from './time-pattern.ts';
export { isNested } from './types.ts';
