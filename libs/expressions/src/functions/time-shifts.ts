/** Moving dates and timestamps: by intervals, by days and months, and between zones. */

import { WeirError } from '@weir/runtime';
import { addMonths, checkDay, checkMicros, dayOf, startOfDay, Zone } from '../calendar.ts';
import { type Call, type Definition, type Definitions, define, simple } from '../call.ts';
import type { Interval } from '../syntax.ts';
import { strict, type Term } from '../term.ts';
import { DATE, INTEGER, isIntegral, TIMESTAMP } from '../types.ts';
import { timeArgument } from './time-parts.ts';

/** Months and days move the wall clock, so a day is not always 24 hours. */
function shift(call: Call, given: Term, { months, days, micros }: Interval, sign: 1 | -1): Term {
  const { zone } = call;
  const shiftDay = (epochDay: number): number => checkDay(addMonths(epochDay, sign * months) + sign * days);
  if (given.type.kind === 'date' && micros === 0n) return strict(DATE, [given], shiftDay);
  const input = given.type.kind === 'date' ? call.coerce(given, TIMESTAMP) : given;
  const shiftWall = (wall: bigint): bigint =>
    wall - startOfDay(dayOf(wall)) + startOfDay(shiftDay(dayOf(wall)));
  return strict(input.type, [input], (value: bigint) => {
    const moved =
      input.type.kind === 'timestamp'
        ? zone.instantNear(shiftWall(zone.wallOf(value)), value)
        : shiftWall(value);
    return checkMicros(moved + BigInt(sign) * micros);
  });
}

/** `+` or `-`. Where neither side is an interval or a date, the operands go to `onNumbers`. */
export function timeArithmetic(
  call: Call,
  sign: 1 | -1,
  bindOperand: (index: number) => Term,
  onNumbers: (left: Term, right: Term) => Term,
): Term {
  const [first, second] = call.args;
  if (second?.kind === 'interval') return shift(call, timeArgument(call, 0), second, sign);
  if (first?.kind === 'interval' && sign > 0) return shift(call, timeArgument(call, 1), first, sign);
  const left = bindOperand(0);
  if (left.type.kind !== 'date') return onNumbers(left, bindOperand(1));
  const days = call.term(1, INTEGER);
  if (!isIntegral(days.type)) {
    throw call.error(
      'A date moves by a whole number of days, or by an interval',
      'Between dates, use datediff.',
    );
  }
  return strict(DATE, [left, days], (day: number, count: number | bigint) =>
    checkDay(day + sign * Number(count)),
  );
}

function inZone(convert: (zone: Zone, micros: bigint) => bigint): Definition {
  return define(2, 2, (call) => {
    const name = call.literalText(1, 'a time zone');
    let zone: Zone;
    try {
      zone = new Zone(name);
    } catch (error) {
      throw error instanceof WeirError ? call.error(error.message, error.hint) : error;
    }
    const input = call.as(call.args[0]!, TIMESTAMP);
    return strict(TIMESTAMP, [input], (micros: bigint) => checkMicros(convert(zone, micros)));
  });
}

export const TIME_SHIFTS: Definitions = {
  date_add: simple([DATE, INTEGER], DATE, (day: number, count: number) => checkDay(day + count)),
  date_sub: simple([DATE, INTEGER], DATE, (day: number, count: number) => checkDay(day - count)),
  datediff: simple([DATE, DATE], INTEGER, (end: number, start: number) => end - start),
  add_months: simple([DATE, INTEGER], DATE, addMonths),
  from_utc_timestamp: inZone((zone, micros) => zone.wallOf(micros)),
  to_utc_timestamp: inZone((zone, micros) => zone.instantOf(micros)),
};
