export * from './heap-keeper.ts';
