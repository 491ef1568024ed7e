export * from './create-logger.ts';
export * from './instruments.ts';
export * from './logger.ts';
export * from './printable.ts';
export * from './standard-error.ts';
