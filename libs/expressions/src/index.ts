export * from './compile.ts';
export * from './predicate.ts';
export * from './scope.ts';
export { ExpressionError } from './syntax.ts';
export { isNested } from './types.ts';
