export type { Exemption, Fault, Finding } from './findings.ts';
export type { Filter } from './partition-audit.ts';
export type { PipelineTables } from './placed-offsets.ts';
export * from './status.ts';
export * from './verify.ts';
