/** A change in the actions of the Delta log, and what is checked before it is committed. Pure. */

import assert from 'node:assert';
import { WeirError } from '@weir/runtime';
import { conditionalPutLogStore, type LogStore } from '@weir/store';
import {
  type Change,
  comparablePath,
  identityOf,
  isDraft,
  LOG_STORE_PROPERTY,
  type Snapshot,
} from '@weir/table';
import {
  type AddFile,
  type LogDefinition,
  type Metadata,
  type Protocol,
  type RemoveFile,
  removeOf,
} from '../actions.ts';
import { DeltaDefinition, isSame } from '../delta-definition.ts';
import { assertNoRowRules, assertWritable, featuresOf } from '../features.ts';

export interface LogChange extends Omit<Change, 'definition' | 'onlyMovesRows' | 'adds' | 'removes'> {
  readonly protocol?: Protocol | undefined;
  readonly metadata?: Metadata | undefined;
  readonly adds?: readonly AddFile[];
  readonly removes?: readonly RemoveFile[];
}

/** `base` is a draft for the first commit, which must state the whole definition. */
export function logChangeOf(base: Snapshot, change: Change, nowMs: number): LogChange {
  const { definition = isDraft(base) ? base : undefined, onlyMovesRows, adds, removes, ...rest } = change;
  const { protocol, metadata } = (definition ?? {}) as Partial<DeltaDefinition>;
  const dataChange = !onlyMovesRows;
  return {
    ...rest,
    protocol: protocol && (isDraft(base) || !isSame(protocol, base.protocol)) ? protocol : undefined,
    metadata,
    adds: adds?.map((file) => ({ ...file, dataChange })) ?? [],
    removes: removes?.map((file) => removeOf(file, { nowMs, dataChange })) ?? [],
  };
}

// What a table's features forbid a change to do.

/** The table as it will be once the change has landed. */
export function definitionAfter(before: LogDefinition | undefined, change: LogChange): DeltaDefinition {
  const protocol = change.protocol ?? before?.protocol;
  const metadata = change.metadata ?? before?.metadata;
  assert(protocol && metadata, 'the first commit of a table needs a protocol and metadata');
  return new DeltaDefinition({ protocol, metadata });
}

/** Faults here are bugs in the caller, which readers would resolve in different ways. */
export function assertWellFormed({ adds = [], removes = [] }: LogChange): void {
  for (const files of [adds, removes]) {
    assert.equal(
      new Set(files.map(({ path }) => comparablePath(path))).size,
      files.length,
      'a path is repeated',
    );
  }
  const removed = new Set(removes.map(identityOf));
  assert(!adds.some((add) => removed.has(identityOf(add))), 'a file is both added and removed');
}

export function assertAllowed(before: DeltaDefinition | undefined, change: LogChange): void {
  const after = definitionAfter(before, change);
  if (before && (change.protocol || change.metadata)) assertWritable(before);
  assertWritable(after);
  const addsRows = change.adds?.some((add) => add.dataChange);
  const removesRows = change.removes?.some((remove) => remove.dataChange);
  if (addsRows && !change.enforcesRowRules) assertNoRowRules(after);
  if (removesRows && (before ?? after).isAppendOnly) {
    const message = `${change.operation} would remove rows from an append-only table`;
    throw new WeirError('stop', 'append_only', message, {
      hint: 'Set the table property delta.appendOnly to false first.',
    });
  }
  if (
    addsRows &&
    removesRows &&
    !change.replacesWholeFiles &&
    !change.changeFiles?.length &&
    after.hasChangeFeed
  ) {
    const message = `${change.operation} would change rows without the files that the feature changeDataFeed needs`;
    throw new WeirError('stop', 'unsupported_table', message, {
      hint: 'Set the table property delta.enableChangeDataFeed to false first.',
    });
  }
  const hasVectors = change.adds?.some((add) => add.deletionVector);
  assert(
    !hasVectors || featuresOf(after.protocol).includes('deletionVectors'),
    'the table has no deletion vectors',
  );
}

// Writers that claim versions in different ways can both win the same one, so a table records its log store.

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
