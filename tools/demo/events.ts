import type { PlacedMessage } from '../stack/index.ts';

const DAY_MS = 24 * 60 * 60 * 1000;
const EVENTS = ['view', 'view', 'view', 'search', 'add_to_cart', 'purchase'];
const PAGES = ['/', '/boots', '/tents', '/maps', '/cart'];

export const DAYS = 3;
export const PARTITIONS = 4;
/** One event in this many has an amount that is no number. */
export const BAD_EVERY = 2500;

const FIRST_DAY_MS = (Math.floor(Date.now() / DAY_MS) - DAYS - 1) * DAY_MS;

export function lastDay(): string {
  return new Date(FIRST_DAY_MS + (DAYS - 1) * DAY_MS).toISOString().slice(0, 10);
}

/** Shop events, numbered from `firstId` and spread over a few days that are well past. */
export function shopEvents(firstId: number, count: number): PlacedMessage[] {
  return eventsAt((id) => FIRST_DAY_MS + ((id * 7_919_311) % (DAYS * DAY_MS)), firstId, count);
}

/** Events of this moment. A few are cut short or have no id, so that dead letters have several reasons. */
export function liveEvents(firstId: number, count: number): PlacedMessage[] {
  return eventsAt(Date.now, firstId, count).map((message, index) => {
    const id = firstId + index;
    if (id % 1499 === 0) return { ...message, value: `{"id":${id},"ts":` };
    return id % 3571 === 0 ? { ...message, value: '{"event":"view"}' } : message;
  });
}

function eventsAt(timeMsOf: (id: number) => number, firstId: number, count: number): PlacedMessage[] {
  return Array.from({ length: count }, (_, index) => {
    const id = firstId + index;
    const event = EVENTS[id % EVENTS.length];
    const amount = event === 'purchase' ? ((id * 37) % 20_000) / 100 : null;
    const value = {
      id,
      ts: new Date(timeMsOf(id)).toISOString(),
      user: `user-${(id * 31) % 500}`,
      event,
      page: PAGES[id % PAGES.length],
      amount: id % BAD_EVERY === 0 ? 'a lot' : amount,
    };
    return { partition: id % PARTITIONS, key: value.user, value: JSON.stringify(value) };
  });
}
