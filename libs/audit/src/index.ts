export type { Exemption, Fault, Finding, RepeatedKeys } from './findings.ts';
export type { KeyCoverage } from './key-audit.ts';
export type { AbsenceRules } from './partition-audit.ts';
export * from './status.ts';
export type { PipelineTables } from './table-pair.ts';
export * from './verify.ts';
