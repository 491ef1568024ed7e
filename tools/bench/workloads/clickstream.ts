import type { GeneratedRecord, Workload } from './workload.ts';

const SEED = 1;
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
  generate,
};

function* generate(count: number): Generator<GeneratedRecord> {
  const random = seededRandom(SEED);
  const below = (limit: number): number => Math.floor(random() * limit);
  const oneOf = <T>(values: readonly T[]): T => values[below(values.length)]!;
  const hex = (digits: number): string =>
    below(16 ** digits)
      .toString(16)
      .padStart(digits, '0');

  for (let index = 0; index < count; index++) {
    const timeMs = FIRST_EVENT_MS + index * 5 + below(2000);
    const cents = below(50_000);
    const event = {
      event_id: `${hex(8)}-${hex(4)}-${hex(4)}-${hex(4)}-${hex(6)}${hex(6)}`,
      ts: new Date(timeMs).toISOString(),
      user_id: below(5_000_000),
      session_id: `s${hex(8)}`,
      event: oneOf(EVENTS),
      url: `https://shop.example/${oneOf(SECTIONS)}/item/${below(20_000)}`,
      referrer: oneOf(REFERRERS),
      browser: oneOf(BROWSERS),
      device: oneOf(DEVICES),
      country: oneOf(COUNTRIES),
      ip: `10.${below(256)}.${below(256)}.${below(256)}`,
      duration_ms: below(60_000),
      price: cents / 100,
      logged_in: below(3) > 0,
    };
    const asInTable = { ...event, ts: timeMs * 1000, price: cents };
    yield { json: JSON.stringify(event), rowText: Object.values(asInTable).map(String).join('|') };
  }
}

/** Uniform in [0, 1): a 32-bit counter through MurmurHash3's final mix. */
function seededRandom(seed: number): () => number {
  let counter = seed;
  return () => {
    counter = (counter + 0x9e3779b9) | 0;
    let bits = Math.imul(counter ^ (counter >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  };
}
