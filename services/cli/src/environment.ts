/** The real stores, clock and randomness, as the config describes them. */
import { readFileSync } from 'node:fs';
import { systemClock, systemRandom } from '@weir/clock';
import type { StorageConfig } from '@weir/config';
import { DeltaTable } from '@weir/delta';
import { messageOf, WeirError } from '@weir/errors';
import type { Environment, TableAccess } from '@weir/pipeline';
import { openStore, type S3Options } from '@weir/store';
import type { Logger } from '@weir/telemetry';

export function systemEnvironment(storage: StorageConfig | undefined, logger: Logger): Environment {
  const s3 = storage && s3Options(storage);
  const time = { clock: systemClock, random: systemRandom };
  return {
    ...time,
    logger,
    openTable: (location: string, access: TableAccess): DeltaTable =>
      new DeltaTable({ store: openStore(location, { s3 }), ...time, ...access }),
  };
}

function s3Options({ s3: { caFile, ...options } }: StorageConfig): S3Options {
  try {
    return { ...options, caPem: caFile === undefined ? undefined : readFileSync(caFile, 'utf8') };
  } catch (error) {
    throw new WeirError('usage', 'bad_ca_file', `Cannot read storage.s3.ssl.ca: ${messageOf(error)}`);
  }
}
