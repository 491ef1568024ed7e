export * from './record-cursor.ts';
