import { WeirError } from '@weir/runtime';

export const SECONDS_PER_DAY = 86_400;
const MAX_CACHED_DAYS = 20_000;
/** The range of `Date`, less a margin. */
const MAX_EPOCH_DAY = 99_999_000;

/** Converts between instants and wall-clock times, both as whole seconds since 1970. */
export interface TimeZone {
  /** Seconds ahead of UTC at that instant. */
  offsetAt(epochSeconds: number): number;
  /** As in Spark and Java: a repeated time is its first occurrence; a skipped one moves on by the gap. */
  toEpochSeconds(localSeconds: number): number;
}

class FixedZone implements TimeZone {
  constructor(private readonly offset: number) {}

  offsetAt(): number {
    return this.offset;
  }

  toEpochSeconds(localSeconds: number): number {
    return localSeconds - this.offset;
  }
}

interface DayOffsets {
  readonly before: number;
  readonly after: number;
  readonly changesAt: number;
}

/** Asking `Intl` takes microseconds, so each UTC day's offsets are looked up once. */
class RegionZone implements TimeZone {
  private readonly days = new Map<number, DayOffsets>();

  constructor(private readonly format: Intl.DateTimeFormat) {}

  offsetAt(epochSeconds: number): number {
    const day = Math.max(-MAX_EPOCH_DAY, Math.min(MAX_EPOCH_DAY, Math.floor(epochSeconds / SECONDS_PER_DAY)));
    const offsets = this.days.get(day) ?? this.loadDay(day);
    return epochSeconds < offsets.changesAt ? offsets.before : offsets.after;
  }

  toEpochSeconds(localSeconds: number): number {
    const before = this.offsetAt(localSeconds - SECONDS_PER_DAY);
    if (this.offsetAt(localSeconds - before) === before) return localSeconds - before;
    const after = this.offsetAt(localSeconds + SECONDS_PER_DAY);
    return localSeconds - (this.offsetAt(localSeconds - after) === after ? after : before);
  }

  private loadDay(day: number): DayOffsets {
    let low = day * SECONDS_PER_DAY;
    let high = low + SECONDS_PER_DAY;
    const before = this.lookUp(low);
    const after = this.lookUp(high);
    while (before !== after && high - low > 1) {
      const middle = Math.floor((low + high) / 2);
      if (this.lookUp(middle) === before) low = middle;
      else high = middle;
    }
    if (this.days.size >= MAX_CACHED_DAYS) this.days.clear();
    const offsets = { before, after, changesAt: high };
    this.days.set(day, offsets);
    return offsets;
  }

  private lookUp(epochSeconds: number): number {
    const text = this.format.format(epochSeconds * 1000);
    return parseOffset(text.slice(text.indexOf('GMT'))) ?? 0;
  }
}

function parseOffset(text: string): number | undefined {
  if (/^(UTC|GMT|Z|Etc\/UTC)$/i.test(text)) return 0;
  const match = /^(?:UTC|GMT)?([-+−])(0?\d|1[0-8])(?::?([0-5]\d))?(?::([0-5]\d))?$/i.exec(text);
  if (!match) return undefined;
  const seconds = Number(match[2]) * 3600 + Number(match[3] ?? 0) * 60 + Number(match[4] ?? 0);
  return match[1] === '+' ? seconds : 0 - seconds;
}

export const UTC: TimeZone = new FixedZone(0);

const regions = new Map<string, TimeZone>();

/** An IANA name such as `Europe/Paris`, `UTC`, or a fixed offset such as `+05:30`. */
export function timeZoneNamed(name: string): TimeZone {
  const offset = parseOffset(name);
  if (offset !== undefined) return new FixedZone(offset);
  const key = name.toLowerCase();
  const zone = regions.get(key) ?? new RegionZone(offsetFormat(name));
  regions.set(key, zone);
  return zone;
}

function offsetFormat(timeZone: string): Intl.DateTimeFormat {
  try {
    return new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
  } catch (cause) {
    throw new WeirError('usage', 'unknown_time_zone', `"${timeZone}" is not a time zone`, {
      hint: 'Use an IANA name such as Europe/Paris, UTC, or an offset such as +05:30.',
      cause,
    });
  }
}
