import { parseColumnType } from '@weir/columns';
import { describe, expect, it } from 'vitest';
import { Sealing } from '../src/seal/sealing.ts';

/** Each column is `type` or `type = expression`. */
function definition(columns: Record<string, string>, settings = {}) {
  const declared = Object.entries(columns).map(([name, text]) => {
    const [type, from] = text.split(' = ');
    return { name, type: { text: type!, origin: '' }, from: from ? { text: from, origin: '' } : undefined };
  });
  const fields = declared.map(({ name, type }) => ({
    name,
    type: parseColumnType(type.text),
    nullable: true,
  }));
  const config = {
    columns: declared,
    timeZone: 'UTC',
    timePartition: undefined,
    sealAfterMs: 0,
    ...settings,
  };
  return [config, { fields, partitionColumns: Object.keys(columns), rowRules: [] }] as const;
}

const crossesSeal = (config, table) => (fromMs, toMs) => new Sealing(config, table).crosses(fromMs, toMs);

function end(columns: Record<string, string>, values: (string | null)[], settings = {}) {
  const named = Object.fromEntries(values.map((value, at) => [Object.keys(columns)[at], value]));
  const endMs = new Sealing(...definition(columns, settings)).sealsAtMs(named);
  return endMs === undefined ? undefined : new Date(endMs).toISOString().slice(0, 16);
}

const at = (text: string) => Date.parse(`${text}Z`);

describe('the end of a partition', () => {
  it.each([
    ['date', '2026-03-01', '2026-03-02T00:00'],
    ["date = trunc(ts, 'month')", '2026-02-01', '2026-03-01T00:00'],
    ["date = date_trunc('week', ts)", '2026-03-02', '2026-03-09T00:00'],
    ["timestamp = date_trunc('HOUR', ts)", '2026-03-01T00:00:00Z', '2026-03-01T01:00'],
    ["timestamp = date_trunc('day', ts)", '2026-03-01 00:00:00', '2026-03-02T00:00'],
    ["timestamp = date_trunc('quarter', ts)", '2026-10-01 00:00:00', '2027-01-01T00:00'],
    ['timestamp', '2026-03-01 07:00:00', '2026-03-01T08:00'],
    ['timestamp', '2026-03-01 00:00:00', '2026-03-02T00:00'],
    ['timestamp_ntz', '2026-03-01 07:00:00', '2026-03-01T08:00'],
    ["string = date_format(ts, 'dd.MM.yyyy')", '01.03.2026', '2026-03-02T00:00'],
    [`string = date_format(ts, "yyyy-MM-dd'T'HH")`, '2026-03-01T23', '2026-03-02T00:00'],
    ["string = date_format(ts, 'yyyy-MM-dd HHXXX')", '2026-03-01 07+02:00', '2026-03-01T06:00'],
    ["int = cast(date_format(ts, 'yyyyMMdd') as int)", '20260301', '2026-03-02T00:00'],
    ["string = date_format(date_trunc('week', ts), 'yyyy-MM-dd')", '2026-03-02', '2026-03-09T00:00'],
    ['string', '2026-03-01', '2026-03-02T00:00'],
    ['string', '2026-03-01-07', '2026-03-01T08:00'],
    ['string', '2026-03-01T07:00:00Z', '2026-03-01T08:00'],
  ])('%s, %s', (column, value, expected) => {
    expect(end({ p: column }, [value])).toBe(expected);
    expect(end({ country: 'string', p: column, shard: 'int' }, ['se', value, '3'])).toBe(expected);
  });

  it.each([
    ['date', null],
    ['date', 'soon'],
    ['string', '2026-02-30'],
    ['string', '20260301'],
    ['string', '2026.01'],
    ["string = date_format(ts, 'yyyy-MM-dd')", 'unknown'],
    ['int = hour(ts)', '7'],
    ['boolean', 'true'],
  ])('is unknown for %s, %s', (column, value) => {
    expect(end({ p: column }, [value])).toBeUndefined();
  });

  it.each([
    ['America/New_York', 'date', '2026-03-08', '2026-03-09T04:00'],
    ['America/New_York', 'date', '2026-11-01', '2026-11-02T05:00'],
    ['America/New_York', 'string', '2026-11-01 01', '2026-11-01T07:00'],
    ['America/New_York', 'string', '2026-03-08 01', '2026-03-08T07:00'],
    ['America/New_York', "timestamp = date_trunc('hour', ts)", '2026-11-01T05:00:00Z', '2026-11-01T06:00'],
    ['America/New_York', "timestamp = date_trunc('day', ts)", '2026-11-01T04:00:00Z', '2026-11-02T05:00'],
    ['America/Santiago', 'date', '2026-09-05', '2026-09-06T04:00'],
    ['Asia/Kolkata', 'date', '2026-03-01', '2026-03-01T18:30'],
    ['Asia/Kolkata', "timestamp = date_trunc('hour', ts)", '2026-03-01T01:30:00Z', '2026-03-01T02:30'],
  ])('follows the clocks of %s: %s, %s', (timeZone, column, value, expected) => {
    expect(end({ p: column }, [value], { timeZone })).toBe(expected);
  });

  it('joins a time that is split over columns, as far as it is given', () => {
    const split = {
      y: 'int = year(ts)',
      m: "int = date_format(ts, 'MM')",
      d: 'int = day(ts)',
      h: 'int = hour(ts)',
    };
    expect(end(split, ['2026', '3', '1', '7'])).toBe('2026-03-01T08:00');
    expect(end(split, ['2026', '3', '1'])).toBe('2026-03-02T00:00');
    expect(end(split, ['2026', '3', null, '7'])).toBe('2026-04-01T00:00');
    expect(end({ year: 'string', month: 'string', day: 'string' }, ['2026', '03', '01'])).toBe(
      '2026-03-02T00:00',
    );
    expect(end({ day: 'date', hour: 'int' }, ['2026-03-01', '0'])).toBe('2026-03-01T01:00');
    expect(end({ day: 'date', hour: 'timestamp' }, ['2026-03-01', '2026-03-01 00:00:00'])).toBe(
      '2026-03-01T01:00',
    );
  });

  it('waits for the later of two unrelated times, unless timePartition names one', () => {
    const columns = { sent: 'date', due: 'date' };
    expect(end(columns, ['2026-03-01', '2026-06-01'])).toBe('2026-06-02T00:00');
    expect(end(columns, ['2026-03-01', '2026-06-01'], { timePartition: 'SENT' })).toBe('2026-03-02T00:00');
    expect(end(columns, [null, '2026-06-01'], { timePartition: 'sent' })).toBeUndefined();
    expect(end({ p: 'long' }, ['2026030107'], { timePartition: 'p' })).toBe('2026-03-01T08:00');
    expect(() => end(columns, [], { timePartition: 'ts' })).toThrow(/not a partition column/);
  });
});

describe('sealing', () => {
  const hourLate = { sealAfterMs: 3_600_000 };

  it('goes by complete-through for a time, and by idleness for anything else', () => {
    const sealing = new Sealing(...definition({ day: 'date' }, hourLate));
    const sealsAtMs = at('2026-03-02T01:00');
    const day = { day: '2026-03-01' };
    expect(sealing.isSealed(day, { completeThroughMs: sealsAtMs, isIdle: false })).toBe(true);
    expect(sealing.isSealed(day, { completeThroughMs: sealsAtMs - 1, isIdle: true })).toBe(false);
    expect(sealing.isSealed(day, { completeThroughMs: undefined, isIdle: true })).toBe(false);
    expect(sealing.isSealed({ day: null }, { completeThroughMs: undefined, isIdle: true })).toBe(true);
    expect(sealing.isSealed({ day: null }, { completeThroughMs: sealsAtMs, isIdle: false })).toBe(false);
  });

  it('tells when a move of complete-through would seal something', () => {
    const daily = crossesSeal(...definition({ day: 'date' }, { ...hourLate, timeZone: 'Asia/Kolkata' }));
    expect(daily(at('2026-03-01T19:29'), at('2026-03-01T19:30'))).toBe(true);
    expect(daily(at('2026-03-01T19:30'), at('2026-03-02T19:29'))).toBe(false);
    const hourly = crossesSeal(...definition({ day: 'date', h: 'int = hour(ts)' }));
    expect(hourly(at('2026-03-01T07:59'), at('2026-03-01T08:00'))).toBe(true);
    expect(hourly(at('2026-03-01T08:00'), at('2026-03-01T08:59'))).toBe(false);
    expect(crossesSeal(...definition({ country: 'string' }))(0, at('2026-03-01T00:00'))).toBe(false);
  });
});
