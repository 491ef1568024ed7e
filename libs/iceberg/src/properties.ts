/** The table properties that Weir reads. A value that cannot be read stops the work that depends on it. */
import { type RetryPolicy, WeirError } from '@weir/runtime';
import type { IsolationLevel } from '@weir/table';
import type { Properties } from './catalog/catalog.ts';
import { type MergeSettings, mergeSettingsOf } from './format/merges.ts';

export const FORMAT_VERSION = 'format-version';
export const MAX_SNAPSHOT_AGE = 'history.expire.max-snapshot-age-ms';
export const DELETE_MODE = 'write.delete.mode';
export const METRICS_OF_COLUMN = 'write.metadata.metrics.column.';

/** Nessie sets it anew with every commit. */
export const NESSIE_COMMIT = 'nessie.commit.id';

/** What Weir keeps in properties for itself. None is part of a `Definition`'s. */
export const STORED = {
  ledger: 'weir.ledger',
  digest: 'weir.ledger-digest',
  columns: 'weir.columns',
} as const;

export function integerProperty(properties: Properties, name: string, least: number): number | undefined {
  const text = properties[name]?.trim();
  if (text === undefined || (/^\d{1,19}$/.test(text) && Number(text) >= least))
    return text === undefined ? text : Number(text);
  throw badProperty(properties, name, `a whole number from ${least} up`);
}

function choiceProperty<T extends string>(
  properties: Properties,
  name: string,
  choices: readonly T[],
): T | undefined {
  const text = properties[name]?.trim().toLowerCase();
  if (text === undefined || choices.includes(text as T)) return text as T | undefined;
  throw badProperty(properties, name, choices.join(' or '));
}

export function badProperty(properties: Properties, name: string, expected: string): WeirError {
  return new WeirError(
    'stop',
    'bad_property',
    `The table property ${name} is "${properties[name]}"; expected ${expected}`,
  );
}

export function copiesOnWrite(properties: Properties): boolean {
  const modeOf = (name: string): string | undefined =>
    choiceProperty(properties, name, ['copy-on-write', 'merge-on-read']);
  return (modeOf('write.merge.mode') ?? modeOf(DELETE_MODE)) === 'copy-on-write';
}

/** Unless the table says, a change may be ordered before a plain append that it missed, as in Delta. */
export function isolationLevel(properties: Properties): IsolationLevel {
  const stated = choiceProperty(properties, 'write.delete.isolation-level', ['serializable', 'snapshot']);
  return stated === undefined
    ? 'WriteSerializable'
    : stated === 'snapshot'
      ? 'SnapshotIsolation'
      : 'Serializable';
}

export interface RacePolicy extends RetryPolicy {
  readonly totalTimeoutMs: number;
}

/** The longest wait after a lost race, in multiples of the shortest. With long ones, a loser keeps losing. */
const MAX_RACE_WAITS = 16;

/** For lost races. What the table does not state is the process's own. */
export function racePolicy(properties: Properties, own: RetryPolicy): RacePolicy {
  const read = (name: string): number | undefined => integerProperty(properties, `commit.retry.${name}`, 0);
  const minWaitMs = read('min-wait-ms') ?? own.minWaitMs;
  return {
    retries: read('num-retries') ?? own.retries,
    minWaitMs,
    maxWaitMs: read('max-wait-ms') ?? Math.min(own.maxWaitMs, MAX_RACE_WAITS * minWaitMs),
    totalTimeoutMs: read('total-timeout-ms') ?? Infinity,
  };
}

/** Undefined if the table wants no manifests merged. */
export function mergeSettings(properties: Properties): MergeSettings | undefined {
  if (!isEnabled(properties, 'commit.manifest-merge.enabled')) return undefined;
  return mergeSettingsOf((name, least, otherwise) => integerProperty(properties, name, least) ?? otherwise);
}

export interface SnapshotLimits {
  /** False for a table that shares its files with another. */
  readonly mayExpire: boolean;
  readonly least: number;
  readonly most: number | undefined;
}

export function snapshotLimits(properties: Properties): SnapshotLimits {
  return {
    mayExpire: isEnabled(properties, 'gc.enabled'),
    least: integerProperty(properties, 'history.expire.min-snapshots-to-keep', 1) ?? 1,
    most: integerProperty(properties, 'weir.iceberg.maxSnapshots', 1),
  };
}

function isEnabled(properties: Properties, name: string): boolean {
  return choiceProperty(properties, name, ['true', 'false']) !== 'false';
}

/** Audits find offsets by these columns' bounds, so they get them wherever they stand. */
const KAFKA_POSITION = /^_kafka_(topic|partition|offset|timestamp)$/;

/** `none`, `counts`, `truncate(N)` or `full`, for the leaf with this dotted name and this place among all. */
export function metricsMode(properties: Properties, name: string, position: number): string {
  const stated = properties[METRICS_OF_COLUMN + name] ?? properties['write.metadata.metrics.default'];
  const inferred =
    integerProperty(properties, 'write.metadata.metrics.max-inferred-column-defaults', 0) ?? 100;
  return (
    stated?.toLowerCase() ?? (position < inferred || KAFKA_POSITION.test(name) ? 'truncate(16)' : 'none')
  );
}

/** For properties that a user gives. */
export function checkProperties(properties: Properties): void {
  for (const read of [copiesOnWrite, isolationLevel, mergeSettings, snapshotLimits]) read(properties);
  racePolicy(properties, { retries: 0, minWaitMs: 0, maxWaitMs: 0 });
  metricsMode(properties, '', 0);
  integerProperty(properties, MAX_SNAPSHOT_AGE, 0);
  choiceProperty(properties, FORMAT_VERSION, ['2', '3']);
}
