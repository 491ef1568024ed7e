import avro from 'avsc';
import { Dice } from './dice.ts';
import type { ColumnSpec, Workload } from './workload.ts';

const FIRST_EVENT_MS = Date.UTC(2026, 2, 1);
const EVENTS = [
  'page_view',
  'page_view',
  'page_view',
  'click',
  'click',
  'scroll',
  'search',
  'add_to_cart',
  'purchase',
];
const SECTIONS = ['boots', 'tents', 'maps', 'jackets', 'stoves', 'ropes', 'lamps', 'packs'];
const REFERRERS = [null, 'https://search.example/', 'https://news.example/top', 'https://mail.example/'];
const BROWSERS = ['Chrome/141.0', 'Chrome/140.0', 'Safari/18.6', 'Firefox/143.0', 'Edge/141.0'];
const DEVICES = ['desktop', 'phone', 'phone', 'tablet'];
const COUNTRIES = ['US', 'US', 'DE', 'GB', 'FR', 'IN', 'BR', 'JP', 'CA', 'AU', 'NL', 'SE'];
const SHOPS = 100;

/** Flat JSON of about 350 bytes, with 14 fields in a fixed order. */
export const clickstream: Workload = {
  name: 'clickstream',
  columns: {
    event_id: 'string',
    ts: 'timestamp',
    user_id: 'long',
    session_id: 'string',
    event: 'string',
    url: 'string',
    referrer: 'string',
    browser: 'string',
    device: 'string',
    country: 'string',
    ip: 'string',
    duration_ms: 'int',
    price: 'double',
    logged_in: 'boolean',
  },
  lowCardinality: ['event', 'referrer', 'browser', 'device', 'country'],
  rowTextSql: `concat_ws('|', event_id, cast(ts as bigint), user_id, session_id, event, url, coalesce(referrer, 'null'),
    browser, device, country, ip, duration_ms, cast(round(price * 100) as bigint), logged_in)`,
  *generate(count) {
    for (const { event, rowText } of events(count)) yield { value: JSON.stringify(event), rowText };
  },
};

/** Weir is given only the brokers, the topic and the table, as with three flags. */
export const inferred: Workload = { ...clickstream, name: 'inferred', settings: 'none' };

const TWO_HOURS_MS = 7_200_000;

/** Has a decimal, times with an offset, and a field that is not declared. */
export const mixed: Workload = {
  ...clickstream,
  name: 'mixed',
  columns: { ...clickstream.columns, price: 'decimal(12,2)' },
  settings: 'columns',
  *generate(count) {
    const dice = new Dice(6);
    for (const { event, timeMs, rowText } of events(count)) {
      const ts = new Date(timeMs + TWO_HOURS_MS).toISOString().replace('Z', '+02:00');
      yield { value: JSON.stringify({ ...event, ts, trace: dice.hex(8) }), rowText };
    }
  },
};

/** Each record has its keys in an order of its own, and three fields that have no column. */
export const shuffled: Workload = {
  ...clickstream,
  name: 'shuffled',
  *generate(count) {
    const dice = new Dice(2);
    for (const { event, rowText } of events(count)) {
      const unknown = { trace: dice.hex(8), retry: dice.below(3), flags: { beta: dice.below(2) > 0 } };
      const members = dice.shuffle([...Object.entries(event), ...Object.entries(unknown)]);
      const texts = members.map(([name, value]) => `"${name}":${JSON.stringify(value)}`);
      yield { value: `{${texts}}`, rowText };
    }
  },
};

/** Every batch has rows for each of 100 table partitions. */
export const partitioned: Workload = {
  ...clickstream,
  name: 'partitioned',
  columns: { ...clickstream.columns, shop: 'int' },
  partitionBy: ['shop'],
  rowTextSql: `concat_ws('|', ${clickstream.rowTextSql}, shop)`,
  *generate(count) {
    const dice = new Dice(3);
    for (const { event, rowText } of events(count)) {
      const shop = dice.below(SHOPS);
      yield { value: JSON.stringify({ ...event, shop }), rowText: `${rowText}|${shop}` };
    }
  },
};

function avroType(name: string, spec: ColumnSpec): unknown {
  if (spec === 'timestamp') return { type: 'long', logicalType: 'timestamp-micros' };
  return name === 'referrer' ? ['null', spec] : spec;
}

const avroSchema = JSON.stringify({
  type: 'record',
  name: 'Click',
  fields: Object.entries(clickstream.columns).map(([name, spec]) => ({ name, type: avroType(name, spec) })),
});

export const avroClickstream: Workload = {
  ...clickstream,
  name: 'avro',
  avroSchema,
  *generate(count) {
    const type = avro.Type.forSchema(JSON.parse(avroSchema));
    for (const { event, timeMs, rowText } of events(count)) {
      yield { value: type.toBuffer({ ...event, ts: timeMs * 1000 }), rowText };
    }
  },
};

function* events(count: number): Generator<{ event: object; timeMs: number; rowText: string }> {
  const dice = new Dice(1);
  for (let index = 0; index < count; index++) {
    const timeMs = FIRST_EVENT_MS + index * 5 + dice.below(2000);
    const cents = dice.below(50_000);
    const event = {
      event_id: `${dice.hex(8)}-${dice.hex(4)}-${dice.hex(4)}-${dice.hex(4)}-${dice.hex(12)}`,
      ts: new Date(timeMs).toISOString(),
      user_id: dice.below(5_000_000),
      session_id: `s${dice.hex(8)}`,
      event: dice.oneOf(EVENTS),
      url: `https://shop.example/${dice.oneOf(SECTIONS)}/item/${dice.below(20_000)}`,
      referrer: dice.oneOf(REFERRERS),
      browser: dice.oneOf(BROWSERS),
      device: dice.oneOf(DEVICES),
      country: dice.oneOf(COUNTRIES),
      ip: `10.${dice.below(256)}.${dice.below(256)}.${dice.below(256)}`,
      duration_ms: dice.below(60_000),
      price: cents / 100,
      logged_in: dice.below(3) > 0,
    };
    const asInTable = { ...event, ts: timeMs * 1000, price: cents };
    yield { event, timeMs, rowText: Object.values(asInTable).map(String).join('|') };
  }
}
