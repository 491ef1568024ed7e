/** Rebuilds a file's JSON statistics from the typed `stats_parsed` column of a checkpoint. */
import type { SchemaElement, SchemaTree } from 'hyparquet';

const DAY_MS = 86_400_000;
const UNITS_PER_MS = { MILLIS: 1n, MICROS: 1000n, NANOS: 1_000_000n };

/** `value` is as stored, with no conversion applied. A bound that cannot be put exactly is left out. */
export function structStatsToJson(value: unknown, column: SchemaTree): string | undefined {
  if (value === null || value === undefined) return undefined;
  if (column.children.length === 0) return leafJson(value, column.element, column.path[2] === 'maxValues');
  const members = column.children.flatMap((child) => {
    const json = structStatsToJson((value as Record<string, unknown>)[child.element.name], child);
    return json === undefined ? [] : [`${JSON.stringify(child.element.name)}:${json}`];
  });
  return `{${members.join(',')}}`;
}

function leafJson(value: unknown, element: SchemaElement, isMax: boolean): string | undefined {
  const { logical_type: logical } = element;
  const annotation = element.converted_type ?? logical?.type ?? '';
  if (annotation === 'DECIMAL') {
    return decimalJson(value, logical?.type === 'DECIMAL' ? logical.scale : (element.scale ?? 0));
  }
  if (annotation === 'DATE') return timeJson(Number(value) * DAY_MS, 'YYYY-MM-DD'.length);
  // INT96, which the reader has already cut to milliseconds.
  if (value instanceof Date) return timeJson(value.getTime() + Number(isMax));
  if (annotation.startsWith('TIMESTAMP') && typeof value === 'bigint') {
    const unit =
      logical?.type === 'TIMESTAMP' ? logical.unit : annotation.endsWith('MILLIS') ? 'MILLIS' : 'MICROS';
    const rest = value % UNITS_PER_MS[unit];
    const outwards = isMax ? Number(rest > 0n) : -Number(rest < 0n);
    const hasZone = logical?.type !== 'TIMESTAMP' || logical.isAdjustedToUTC;
    return timeJson(Number(value / UNITS_PER_MS[unit]) + outwards, hasZone ? undefined : -1);
  }
  if (typeof value === 'string')
    return /^(UTF8|STRING)$/.test(annotation) ? JSON.stringify(value) : undefined;
  if (typeof value === 'number') return Number.isFinite(value) ? String(value) : undefined;
  return typeof value === 'bigint' || typeof value === 'boolean' ? String(value) : undefined;
}

function timeJson(epochMs: number, end?: number): string | undefined {
  const time = new Date(epochMs);
  const year = time.getUTCFullYear();
  return year >= 1 && year <= 9999 ? `"${time.toISOString().slice(0, end)}"` : undefined;
}

function decimalJson(value: unknown, scale: number): string | undefined {
  let unscaled: bigint;
  if (typeof value === 'number' || typeof value === 'bigint') unscaled = BigInt(value);
  else if (!(value instanceof Uint8Array)) return undefined;
  else unscaled = BigInt.asIntN(value.length * 8, BigInt(`0x0${Buffer.from(value).toString('hex')}`));
  const digits = String(unscaled < 0n ? -unscaled : unscaled).padStart(scale + 1, '0');
  const text = scale === 0 ? digits : `${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
  return unscaled < 0n ? `-${text}` : text;
}
