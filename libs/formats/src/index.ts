export * from './json/infer-fields.ts';
export * from './json/json-decoder.ts';
export * from './limits.ts';
export * from './record-decoder.ts';
