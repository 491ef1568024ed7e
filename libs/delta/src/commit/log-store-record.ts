/** Writers that claim versions in different ways can both win the same one, so a table records the way. Pure. */
import { WeirError } from '@weir/runtime';
import { conditionalPutLogStore, type LogStore } from '@weir/store';
import { LOG_STORE_PROPERTY } from '@weir/table';
import type { Metadata } from '../actions.ts';
import type { LogChange } from './log-change.ts';

const SCHEME_PROPERTY = 'weir.logStore.scheme';
const DEFAULT_TYPE = conditionalPutLogStore.type;

type Kind = Pick<LogStore, 'type' | 'scheme'>;

/** Metadata always names the log store that commits it, so that a restore cannot bring back an earlier one. */
export function withLogStoreRecord(change: LogChange, { type, scheme }: Kind): LogChange {
  if (change.metadata === undefined) return change;
  const {
    [LOG_STORE_PROPERTY]: _type,
    [SCHEME_PROPERTY]: _scheme,
    ...others
  } = change.metadata.configuration;
  const configuration = {
    ...others,
    ...(type !== DEFAULT_TYPE && { [LOG_STORE_PROPERTY]: type }),
    ...(scheme && { [SCHEME_PROPERTY]: scheme }),
  };
  return { ...change, metadata: { ...change.metadata, configuration } };
}

export function assertLogStore({ configuration }: Metadata, configured: Kind, location: string): void {
  const recorded = configuration[LOG_STORE_PROPERTY] ?? DEFAULT_TYPE;
  const scheme = configuration[SCHEME_PROPERTY];
  if (recorded !== configured.type) {
    const message = `The writers of ${location} use the log store ${recorded}, but this process is set to ${configured.type}`;
    throw new WeirError('stop', 'log_store_mismatch', message, {
      hint: `Set storage.logStore.type to ${recorded}. To switch the table instead, stop all its writers and run, with this config: weir table set ${location} ${LOG_STORE_PROPERTY}=${configured.type}`,
    });
  }
  if (scheme !== configured.scheme) {
    const message = `The writers of ${location} file their claims under ${scheme ?? 's3'}://, but this process would use ${configured.scheme ?? 's3'}://`;
    throw new WeirError('stop', 'log_store_mismatch', message, {
      hint: `Set storage.logStore.scheme to ${scheme ?? 's3'}.`,
    });
  }
}
