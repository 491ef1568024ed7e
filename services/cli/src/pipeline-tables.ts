import type { PipelineConfig } from '@weir/config';
import { DEAD_LETTER_FOLDER } from '@weir/ledger';
import type { PipelineTables } from '@weir/operations';
import type { RetryPolicy } from '@weir/runtime';
import type { Environment } from '@weir/sink';

/** A person is waiting for a command that only reads, so it gives up on an outage within seconds. */
export const READING_RETRY: RetryPolicy = { retries: 5, minWaitMs: 200, maxWaitMs: 3000 };

export function openForReading(env: Environment, { table }: PipelineConfig): PipelineTables {
  const access = { retry: READING_RETRY, logger: env.logger };
  return {
    main: env.openTable(table.location, access),
    deadLetters: env.openTable(`${table.location}/${DEAD_LETTER_FOLDER}`, access),
  };
}
