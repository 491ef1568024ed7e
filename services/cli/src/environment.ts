/** The real stores, clock and randomness, as the config describes them. */
import { readFileSync } from 'node:fs';
import type { StorageConfig } from '@weir/config';
import { RegistryClient } from '@weir/formats';
import { openTable, type Publishing } from '@weir/opener';
import { type Logger, messageOf, systemClock, systemRandom, WeirError } from '@weir/runtime';
import type { Environment, TableAccess } from '@weir/sink';
import { openLogStore, openStore, type S3Options } from '@weir/store';
import type { Table } from '@weir/table';

/** `owner` is the `--owner` of a command that has one. */
export function systemEnvironment(
  storage: StorageConfig | undefined,
  { logger, publishing }: { readonly logger: Logger; readonly publishing: Publishing },
  owner?: string,
): Environment {
  const s3 = storage && s3Options(storage);
  const logStore = openLogStore(storage?.logStore ?? { type: 'conditional-put' });
  const lockOwner = lockOwnerOf(owner);
  const time = { clock: systemClock, random: systemRandom };
  return {
    ...time,
    logger,
    openRegistry: (config) => new RegistryClient(config),
    openTable: (location: string, access: TableAccess): Table => {
      const options = { store: openStore(location, { s3 }), logStore, lockOwner, ...time, ...access };
      return openTable(options, publishing);
    },
  };
}

/** Whose maintenance lock this process may work under. */
export function lockOwnerOf(stated: string | undefined): string | undefined {
  return (stated ?? process.env.WEIR_LOCK_OWNER) || undefined;
}

function s3Options({ s3: { caFile, ...options } }: StorageConfig): S3Options {
  try {
    return { ...options, caPem: caFile === undefined ? undefined : readFileSync(caFile, 'utf8') };
  } catch (error) {
    throw new WeirError('usage', 'bad_ca_file', `Cannot read storage.s3.ssl.ca: ${messageOf(error)}`);
  }
}
