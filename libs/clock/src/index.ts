export * from './clock.ts';
export * from './random.ts';
export * from './retry.ts';
export * from './wakeup.ts';
