import type { Model, Rule } from '../model.ts';
import { CompleteThrough } from './complete-through.ts';
import { DeadLettersFollow } from './dead-letters-follow.ts';
import { ExactlyOnce } from './exactly-once.ts';
import { NeededFiles } from './needed-files.ts';
import { ReadableLog } from './readable-log.ts';
import { TrueOutcomes } from './true-outcomes.ts';

export const RULES: readonly (new (model: Model) => Rule)[] = [
  ExactlyOnce,
  DeadLettersFollow,
  NeededFiles,
  ReadableLog,
  CompleteThrough,
  TrueOutcomes,
];
