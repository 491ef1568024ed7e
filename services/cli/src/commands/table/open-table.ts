/** From the config's storage settings to a store and a table. */
import { readFileSync } from 'node:fs';
import { type RetryPolicy, systemClock, systemRandom } from '@weir/clock';
import type { StorageConfig } from '@weir/config';
import { DeltaTable } from '@weir/delta';
import { messageOf, WeirError } from '@weir/errors';
import { openStore, type StoreOptions } from '@weir/store';
import type { Logger } from '@weir/telemetry';

export interface Access {
  /** Undefined without a config file: the `AWS_*` variables still apply. */
  readonly storage: StorageConfig | undefined;
  readonly retry: RetryPolicy;
  readonly logger: Logger;
  readonly signal?: AbortSignal | undefined;
}

export function storeOptionsOf(storage: StorageConfig | undefined): StoreOptions {
  if (!storage) return {};
  const { caFile, ...s3 } = storage.s3;
  try {
    return { s3: { ...s3, caPem: caFile && readFileSync(caFile, 'utf8') } };
  } catch (cause) {
    throw new WeirError('usage', 'unreadable_ca', `Cannot read storage.s3.ssl.ca: ${messageOf(cause)}`, {
      cause,
    });
  }
}

/** Nothing is contacted until the table is loaded. */
export function openTable(location: string, { storage, retry, logger, signal }: Access): DeltaTable {
  const store = openStore(location, storeOptionsOf(storage));
  return new DeltaTable({ store, clock: systemClock, random: systemRandom, logger, retry, signal });
}
