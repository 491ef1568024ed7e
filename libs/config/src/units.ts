/** Durations, sizes and times as people write them, in the file and on the command line. */

const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

const DURATION_UNITS: readonly (readonly [RegExp, number])[] = [
  [/^(ms|milliseconds?)$/, 1],
  [/^(s|secs?|seconds?)$/, SECOND],
  [/^(m|mins?|minutes?)$/, MINUTE],
  [/^(h|hrs?|hours?)$/, HOUR],
  [/^(d|days?)$/, DAY],
  [/^(w|weeks?)$/, 7 * DAY],
];

/** `500ms`, `1.5h`, `1h30m`, `7 days`. A bare number other than 0 is refused: its unit would be a guess. */
export function parseDurationMs(text: string): number | undefined {
  if (text.trim() === '0') return 0;
  if (!/^(\d+(\.\d+)?\s*[a-z]+\s*)+$/.test(text.trim())) return undefined;
  let totalMs = 0;
  for (const [, amount, unit] of text.matchAll(/([\d.]+)\s*([a-z]+)/g)) {
    totalMs += Number(amount) * (DURATION_UNITS.find(([names]) => names.test(unit!))?.[1] ?? Number.NaN);
  }
  return safeInteger(totalMs);
}

/** `64MiB` and `64Mi` count in 1024s, `64MB` and `64M` in 1000s, and a bare number in bytes. */
export function parseSizeBytes(text: string): number | undefined {
  const [, amount, prefix, binary] = /^(\d+(?:\.\d+)?)\s*(?:([kmgt])(i)?)?b?$/i.exec(text.trim()) ?? [];
  const power = prefix ? 'kmgt'.indexOf(prefix.toLowerCase()) + 1 : 0;
  return safeInteger(Number(amount) * (binary ? 1024 : 1000) ** power);
}

const ISO_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d(?::?\d\d)?)?)?$/i;

/** An ISO 8601 date or time. With no zone it is UTC, never the machine's zone. */
export function parseTimeMs(text: string): number | undefined {
  const [, date, time = '00:00', zone = 'Z'] = ISO_TIME.exec(text.trim()) ?? [];
  const offset = zone.length === 1 ? 'Z' : `${zone.slice(0, 3)}:${zone.length > 3 ? zone.slice(-2) : '00'}`;
  const timeMs = Date.parse(`${date}T${time}${offset}`);
  if (date === undefined || Number.isNaN(timeMs)) return undefined;
  // Date.parse takes 30 February for 2 March.
  return new Date(date).toISOString().startsWith(date) ? timeMs : undefined;
}

export function parseBoolean(text: string): boolean | undefined {
  return /^(true|false)$/i.test(text) ? text.toLowerCase() === 'true' : undefined;
}

function safeInteger(value: number): number | undefined {
  return Number.isSafeInteger(Math.round(value)) ? Math.round(value) : undefined;
}
