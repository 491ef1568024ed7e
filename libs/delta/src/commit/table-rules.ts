/** What a table's features forbid a change to do. Pure. */

import assert from 'node:assert';
import { WeirError } from '@weir/runtime';
import { comparablePath, identityOf } from '@weir/table';
import { assertWritable, featuresOf } from '../features.ts';
import type { LogSnapshot } from '../log/log-snapshot.ts';
import { booleanProperty } from '../properties.ts';
import { assertNoRowRules } from '../schema/row-rules.ts';
import { parseSchema } from '../schema/schema-json.ts';
import type { LogChange } from './log-change.ts';

export type LogDefinition = Pick<LogSnapshot, 'protocol' | 'metadata' | 'fields'>;

/** The table as it will be once the change has landed. */
export function definitionAfter(before: LogDefinition | undefined, change: LogChange): LogDefinition {
  const protocol = change.protocol ?? before?.protocol;
  const metadata = change.metadata ?? before?.metadata;
  assert(protocol && metadata, 'the first commit of a table needs a protocol and metadata');
  return {
    protocol,
    metadata,
    fields: before && !change.metadata ? before.fields : parseSchema(metadata.schemaString),
  };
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

export function assertAllowed(before: LogDefinition | undefined, change: LogChange): void {
  const after = definitionAfter(before, change);
  if (before && (change.protocol || change.metadata)) assertWritable(before);
  assertWritable(after);
  const addsRows = change.adds?.some((add) => add.dataChange);
  const removesRows = change.removes?.some((remove) => remove.dataChange);
  if (addsRows && !change.enforcesRowRules) assertNoRowRules(after);
  if (removesRows && booleanProperty((before ?? after).metadata, 'delta.appendOnly')) {
    throw new WeirError(
      'stop',
      'append_only',
      `${change.operation} would remove rows from an append-only table`,
      {
        hint: 'Set the table property delta.appendOnly to false first.',
      },
    );
  }
  if (
    addsRows &&
    removesRows &&
    !change.replacesWholeFiles &&
    !change.changeFiles?.length &&
    booleanProperty(after.metadata, 'delta.enableChangeDataFeed')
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
