/** Typed readers of table properties. A value that cannot be read stops the work that depends on it. */
import { isSameName } from '@weir/columns';
import { WeirError } from '@weir/runtime';
import type { IsolationLevel } from '@weir/table';
import type { Metadata } from './actions.ts';

export type ColumnMappingMode = 'none' | 'name' | 'id';
type Configured = Pick<Metadata, 'configuration'>;

export const DAY_MS = 86_400_000;
const UNIT_MS: ReadonlyMap<string, number> = new Map([
  ['nanosecond', 1e-6],
  ['microsecond', 1e-3],
  ['millisecond', 1],
  ['second', 1000],
  ['minute', 60_000],
  ['hour', 3_600_000],
  ['day', DAY_MS],
  ['week', 7 * DAY_MS],
]);

/** Spark matches the names of its own properties in any letter case. */
export function textProperty({ configuration }: Configured, name: string): string | undefined {
  if (Object.hasOwn(configuration, name)) return configuration[name];
  return Object.entries(configuration).find(([key]) => isSameName(key, name))?.[1];
}

export function booleanProperty(metadata: Configured, name: string): boolean | undefined {
  const choice = choiceProperty(metadata, name, ['true', 'false']);
  return choice === undefined ? undefined : choice === 'true';
}

export function integerProperty(metadata: Configured, name: string, least: number): number | undefined {
  return readProperty(metadata, name, `a whole number from ${least} up`, (text) =>
    /^-?\d{1,15}$/.test(text) && Number(text) >= least ? Number(text) : undefined,
  );
}

export function durationPropertyMs(metadata: Configured, name: string): number | undefined {
  return readProperty(metadata, name, 'a duration such as "interval 7 days"', parseIntervalMs);
}

export function checkpointInterval(metadata: Configured): number {
  return integerProperty(metadata, 'delta.checkpointInterval', 1) ?? 10;
}

export function statesCheckpointInterval(metadata: Configured): boolean {
  return integerProperty(metadata, 'delta.checkpointInterval', 1) !== undefined;
}

export function deletedFileRetentionMs(metadata: Configured): number {
  return durationPropertyMs(metadata, 'delta.deletedFileRetentionDuration') ?? 7 * DAY_MS;
}

export function isolationLevel(metadata: Configured): IsolationLevel {
  const levels = ['Serializable', 'WriteSerializable', 'SnapshotIsolation'] as const;
  return choiceProperty(metadata, 'delta.isolationLevel', levels) ?? 'WriteSerializable';
}

export function columnMappingMode(metadata: Configured): ColumnMappingMode {
  return choiceProperty(metadata, 'delta.columnMapping.mode', ['none', 'name', 'id'] as const) ?? 'none';
}

/** -1 means all of them. */
export function indexedColumnCount(metadata: Configured): number {
  return integerProperty(metadata, 'delta.dataSkippingNumIndexedCols', -1) ?? 32;
}

/** The logical paths in a list such as ``id, device.os, `a.b` ``. */
export function statsColumnPaths(metadata: Configured): string[][] | undefined {
  return readProperty(metadata, 'delta.dataSkippingStatsColumns', 'a list of columns', (text) => {
    const paths: string[][] = [[]];
    for (const [token] of text.matchAll(/`(?:[^`]|``)*`|[^`.,\s]+|,/g)) {
      if (token === ',') paths.push([]);
      else paths.at(-1)!.push(token[0] === '`' ? token.slice(1, -1).replaceAll('``', '`') : token);
    }
    return paths.filter((path) => path.length > 0);
  });
}

function choiceProperty<T extends string>(
  metadata: Configured,
  name: string,
  choices: readonly T[],
): T | undefined {
  return readProperty(metadata, name, choices.join(' or '), (text) =>
    choices.find((choice) => choice.toLowerCase() === text.toLowerCase()),
  );
}

function readProperty<T>(
  metadata: Configured,
  name: string,
  expected: string,
  parse: (text: string) => T | undefined,
): T | undefined {
  const text = textProperty(metadata, name);
  if (text === undefined) return undefined;
  const value = parse(text.trim());
  if (value !== undefined) return value;
  const message = `The table property ${name} is "${text}"; expected ${expected}`;
  throw new WeirError('stop', 'bad_property', message);
}

function parseIntervalMs(text: string): number | undefined {
  const words = text
    .toLowerCase()
    .replace(/^interval\s+/, '')
    .split(/\s+/);
  let totalMs = 0;
  for (let i = 0; i < words.length; i += 2) {
    const amount = words[i]!.replace(/^'(.*)'$/, '$1');
    const unitMs = UNIT_MS.get(words[i + 1]?.replace(/s$/, '') ?? '');
    if (unitMs === undefined || !/^\d+(\.\d+)?$/.test(amount)) return undefined;
    totalMs += Number(amount) * unitMs;
  }
  return Math.ceil(totalMs);
}
