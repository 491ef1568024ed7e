export * from './actions.ts';
export * from './change.ts';
export * from './snapshot.ts';
