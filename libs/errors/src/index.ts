export * from './weir-error.ts';
