import { Dice } from './dice.ts';
import type { ColumnSpec, Workload } from './workload.ts';

const ATTRIBUTES = 400;
const VALUES = 12;
const TYPES: readonly ColumnSpec[] = ['string', 'long', 'string', 'boolean'];
const NAMES = Array.from({ length: ATTRIBUTES }, (_, index) => `attribute_${index}`);

function valueFor(dice: Dice, index: number): string | number | boolean {
  const type = TYPES[index % TYPES.length];
  return type === 'string' ? dice.hex(10) : type === 'long' ? dice.below(1_000_000) : dice.below(2) > 0;
}

/** Each record has an id and 12 of 400 attributes, in about 320 bytes. */
export const sparse: Workload = {
  name: 'sparse',
  columns: {
    id: 'long',
    ...Object.fromEntries(NAMES.map((name, index) => [name, TYPES[index % TYPES.length]!])),
  },
  fewerBy: 5,
  lowCardinality: [],
  rowTextSql: `concat_ws('|', id, ${NAMES.map((name, index) => `'${index}=' || cast(${name} as varchar)`)})`,
  *generate(count) {
    const dice = new Dice(7);
    for (let id = 0; id < count; id++) {
      const chosen = new Set<number>();
      while (chosen.size < VALUES) chosen.add(dice.below(ATTRIBUTES));
      const values = [...chosen]
        .sort((a, b) => a - b)
        .map((index) => [index, valueFor(dice, index)] as const);
      yield {
        value: JSON.stringify({
          id,
          ...Object.fromEntries(values.map(([index, value]) => [NAMES[index], value])),
        }),
        rowText: [id, ...values.map(([index, value]) => `${index}=${value}`)].join('|'),
      };
    }
  },
};
