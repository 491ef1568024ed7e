import { Dice } from './dice.ts';
import type { ColumnSpecs, Workload } from './workload.ts';

const FIRST_READING_MS = Date.UTC(2026, 2, 1);
const STATES = ['ok', 'ok', 'ok', 'idle', 'warm', 'fault'];
const UNITS = Array.from({ length: 16 }, (_, index) => `unit${index}`);

const UNIT = {
  state: 'string',
  serial: 'string',
  online: 'boolean',
  rpm: 'int',
  hours: 'long',
  temp: 'double',
  power: { volts: 'int', amps: 'double', phase: 'int' },
} as const;

const COLUMNS: ColumnSpecs = {
  id: 'string',
  ts: 'timestamp',
  site: 'int',
  line: 'int',
  shift: 'string',
  sequence: 'long',
  ...Object.fromEntries(UNITS.map((name) => [name, UNIT])),
};

/** Doubles have two decimals, and are compared as whole hundredths. */
function leafSql(specs: ColumnSpecs, parent?: string): string[] {
  return Object.entries(specs).flatMap(([name, spec]) => {
    const path = parent ? `${parent}['${name}']` : name;
    if (typeof spec !== 'string') return leafSql(spec as ColumnSpecs, path);
    if (spec === 'double') return `cast(round(${path} * 100) as bigint)`;
    return spec === 'timestamp' ? `cast(${path} as bigint)` : path;
  });
}

/** Machine readings of about 2 KB, with 150 fields up to three levels deep. */
export const nested: Workload = {
  name: 'nested',
  columns: COLUMNS,
  fewerBy: 5,
  lowCardinality: [
    'site',
    'line',
    'shift',
    ...UNITS.flatMap((unit) => ['state', 'power.volts', 'power.phase'].map((field) => `${unit}.${field}`)),
  ],
  rowTextSql: `concat_ws('|', ${leafSql(COLUMNS).join(', ')})`,

  *generate(count) {
    const dice = new Dice(4);
    for (let sequence = 0; sequence < count; sequence++) {
      const timeMs = FIRST_READING_MS + sequence * 20;
      const id = dice.hex(16);
      const place = {
        site: dice.below(40),
        line: dice.below(8),
        shift: dice.oneOf(['day', 'night']),
        sequence,
      };
      const record: Record<string, unknown> = { id, ts: new Date(timeMs).toISOString(), ...place };
      const texts: unknown[] = [id, timeMs * 1000, ...Object.values(place)];
      for (const name of UNITS) {
        const [state, serial, online] = [dice.oneOf(STATES), dice.hex(6), dice.below(9) > 0];
        const [rpm, hours, temp] = [dice.below(9000), dice.below(90_000), dice.below(9000)];
        const [volts, amps, phase] = [220 + dice.below(20), dice.below(900), dice.below(3)];
        const power = { volts, amps: amps / 100, phase };
        record[name] = { state, serial, online, rpm, hours, temp: temp / 100, power };
        texts.push(state, serial, online, rpm, hours, temp, volts, amps, phase);
      }
      yield { value: JSON.stringify(record), rowText: texts.join('|') };
    }
  },
};
