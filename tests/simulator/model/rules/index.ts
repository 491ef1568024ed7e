import type { Model, Rule } from '../model.ts';
import { CompleteThrough } from './complete-through.ts';
import { DeadLettersFollow } from './dead-letters-follow.ts';
import { ExactlyOnce } from './exactly-once.ts';
import { NeededFiles } from './needed-files.ts';
import { OneRowPerKey } from './one-row-per-key.ts';
import { OnlyExpiredRows } from './only-expired-rows.ts';
import { OnlySealedFiles } from './only-sealed-files.ts';
import { ReadableLog } from './readable-log.ts';
import { SurvivingRecords } from './surviving-records.ts';
import { TrueOutcomes } from './true-outcomes.ts';
import { ValuesKept } from './values-kept.ts';

export const RULES: readonly (new (model: Model) => Rule)[] = [
  ExactlyOnce,
  OneRowPerKey,
  ValuesKept,
  DeadLettersFollow,
  NeededFiles,
  ReadableLog,
  CompleteThrough,
  OnlySealedFiles,
  OnlyExpiredRows,
  TrueOutcomes,
];

/** Two of the rules know a record by its offset, which an unclean election gives to another. */
export const RULES_WITH_REUSED_OFFSETS: typeof RULES = [
  SurvivingRecords,
  ...RULES.filter((Kind) => Kind !== ExactlyOnce && Kind !== CompleteThrough),
];
