const SIZE_UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];

const DURATION_UNITS = [
  ['d', 86_400],
  ['h', 3600],
  ['m', 60],
  ['s', 1],
] as const;

/** `1,234,567`, exact for a bigint. */
export function formatCount(count: number | bigint): string {
  return String(typeof count === 'number' ? Math.round(count) : count).replace(/\B(?=(\d{3})+$)/g, ',');
}

/** `512 B`, `1.5 MiB`. */
export function formatSize(bytes: number | bigint): string {
  let amount = Number(bytes);
  let unit = 0;
  // From 1023.95 up, one decimal would show 1024.0.
  for (; amount >= 1023.95 && unit < SIZE_UNITS.length - 1; unit++) amount /= 1024;
  return `${amount.toFixed(unit === 0 ? 0 : 1)} ${SIZE_UNITS[unit]}`;
}

/** `250ms`, `1.5s`, `2m 5s`, `3d 4h`: at most the two largest units. */
export function formatDuration(durationMs: number): string {
  if (durationMs < 0) return `-${formatDuration(-durationMs)}`;
  if (durationMs < 999.5) return `${Math.round(durationMs)}ms`;
  if (durationMs < 10_000) return `${Number((durationMs / 1000).toFixed(1))}s`;
  let seconds = Math.round(durationMs / 1000);
  const parts = DURATION_UNITS.map(([unit, length]) => {
    const amount = Math.floor(seconds / length);
    seconds %= length;
    return amount > 0 ? `${amount}${unit}` : '';
  });
  const largest = parts.findIndex(Boolean);
  return `${parts[largest]} ${parts[largest + 1] ?? ''}`.trimEnd();
}

/** `1 file`, `2,000 files`. */
export function counted(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** Null for a time that is not known, so that JSON keeps its key. */
export function isoTime(timeMs: number | undefined): string | null {
  return timeMs === undefined ? null : new Date(timeMs).toISOString();
}
