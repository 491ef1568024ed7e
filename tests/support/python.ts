import { fileURLToPath } from 'node:url';
import { inject } from 'vitest';
import { Child } from '../../tools/stack/child.ts';
import { cleanUpLater } from './clean-up.ts';
import { pythonPath } from './needs.ts';

const RUN_SCRIPT = fileURLToPath(new URL('programs/run_script.py', import.meta.url));

/**
 * Runs a script, which may be indented as a whole, and returns what it assigns to `result`. It sees
 * `input`, `storage_options(location)` for delta-rs and Polars, and `read_table(location, engine, sql)`.
 *
 * Values cross exactly. An integer is a number up to 2^53 and a bigint beyond; bytes are a Buffer; NaN
 * and the infinities survive. Decimals come back as text, and dates and times as ISO 8601 text, such
 * as `2026-03-01T12:00:00.000000Z`.
 */
export async function runPython<T = unknown>(script: string, input?: unknown): Promise<T> {
  const python = new Child(pythonPath(), [RUN_SCRIPT], {
    env: { AWS_ENDPOINT_URL: inject('stack').minio, PYTHONUTF8: '1', TZ: 'UTC' },
  });
  cleanUpLater(() => python.stop('SIGKILL'));
  python.process.stdin.end(JSON.stringify({ script: dedent(script), input }, encode));
  return JSON.parse((await python.succeeded()).stdout, decode);
}

export const ENGINES = ['delta-rs', 'polars', 'duckdb'] as const;
export type Engine = (typeof ENGINES)[number];

/**
 * Queries a local or MinIO table, which the SQL calls `t`, in the engine's own dialect. Values are as
 * for `runPython`; a struct is an object, and a map is a list of `[key, value]` pairs.
 */
export function readTable<Row = Record<string, unknown>>(
  location: string,
  engine: Engine = 'delta-rs',
  sql = 'select * from t',
  options: { readonly version?: number } = {},
): Promise<Row[]> {
  return runPython('result = read_table(**input).to_pylist()', { location, engine, sql, ...options });
}

function dedent(script: string): string {
  const indent = /^( *)\S/m.exec(script)?.[1] ?? '';
  return script.replace(new RegExp(`^${indent}`, 'gm'), '');
}

function encode(this: Record<string, unknown>, key: string, value: unknown): unknown {
  // By now a Buffer has been through its own `toJSON`.
  const original = this[key];
  if (original instanceof Uint8Array) return { $bytes: Buffer.from(original).toString('base64') };
  if (typeof value === 'bigint') return { $bigint: String(value) };
  if (typeof value === 'number' && !Number.isFinite(value)) return { $float: String(value) };
  return value;
}

function decode(_key: string, value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if ('$bigint' in value) return BigInt(String(value.$bigint));
  if ('$float' in value) return Number(value.$float);
  if ('$bytes' in value) return Buffer.from(String(value.$bytes), 'base64');
  return value;
}
