export * from './local-store.ts';
export * from './log-store.ts';
export * from './memory-store.ts';
export * from './object-store.ts';
export * from './open-store.ts';
export * from './part-upload.ts';
export type { S3Options } from './s3-client.ts';
