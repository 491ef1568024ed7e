export * from './record-decoder.ts';
