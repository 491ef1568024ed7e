import { AMBUSHES } from './ambushes.ts';
import { CHORES } from './chores.ts';
import { FAULTS } from './faults.ts';
import type { Operation } from './operation.ts';
import { REBUILDS } from './rebuilds.ts';
import { REPAIRS } from './repairs.ts';
import { TOPIC_EVENTS } from './topic-events.ts';

export const OPERATIONS: readonly Operation[] = [
  ...TOPIC_EVENTS,
  ...FAULTS,
  ...CHORES,
  ...REPAIRS,
  ...REBUILDS,
  ...AMBUSHES,
];
