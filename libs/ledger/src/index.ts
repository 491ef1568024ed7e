export * from './complete-through.ts';
export * from './entries.ts';
export * from './offsets.ts';
export * from './operator-ranges.ts';
export * from './outbox.ts';
export * from './registration.ts';
