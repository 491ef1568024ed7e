import { type ColumnType, MAX_DECIMAL_PRECISION, type Value } from '@weir/columns';
import type { IntervalSyntax, Literal } from './syntax.ts';
import type { TokenStream } from './tokens.ts';
import { BINARY, DOUBLE, decimal, FLOAT, fitsIntegral } from './types.ts';

const INTEGRAL_SUFFIXES = { '': ['integer', 'long'], y: ['byte'], s: ['short'], l: ['long'] } as const;

/** Typed as Spark types it: `1` is an int, `1.5` a decimal(2,1) and `1e3` a double. */
export function readNumber(tokens: TokenStream, sign: '' | '-'): Literal {
  const { text, at } = tokens.next();
  const [, whole = '', fraction, exponent, suffix = ''] = /^(\d*)(?:\.(\d*))?(e[+-]?\d+)?(\D*)$/.exec(
    text.toLowerCase(),
  )!;
  const literal = (type: ColumnType, value: Value): Literal => ({ kind: 'literal', at, type, value });
  if (suffix === 'f') return literal(FLOAT, Math.fround(Number.parseFloat(sign + text)));
  if (suffix === 'd' || (exponent && !suffix)) return literal(DOUBLE, Number.parseFloat(sign + text));

  const unscaled = BigInt(sign + whole + (fraction ?? ''));
  if (fraction === undefined && !exponent && suffix !== 'bd') {
    const kinds = INTEGRAL_SUFFIXES[suffix as keyof typeof INTEGRAL_SUFFIXES];
    const kind = kinds.find((candidate) => fitsIntegral(unscaled, candidate));
    if (kind) return literal({ kind }, kind === 'long' ? unscaled : Number(unscaled));
  }
  const scale = fraction?.length ?? 0;
  const precision = Math.max(1, whole.replace(/^0+/, '').length + scale);
  if (precision > MAX_DECIMAL_PRECISION || exponent || (suffix && suffix !== 'bd')) {
    throw tokens.error(at, `${text} does not fit its type`);
  }
  return literal(decimal(precision, scale), unscaled);
}

export function readHex(tokens: TokenStream): Literal {
  const { text, at } = tokens.next();
  if (!/^(?:[0-9a-f]{2})*$/i.test(text)) throw tokens.error(at, 'Expected pairs of hexadecimal digits');
  return { kind: 'literal', at, type: BINARY, value: new Uint8Array(Buffer.from(text, 'hex')) };
}

const INTERVAL_UNITS = new Map<string, readonly [months: number, days: number, micros: bigint]>([
  ['year', [12, 0, 0n]],
  ['month', [1, 0, 0n]],
  ['week', [0, 7, 0n]],
  ['day', [0, 1, 0n]],
  ['hour', [0, 0, 3_600_000_000n]],
  ['minute', [0, 0, 60_000_000n]],
  ['second', [0, 0, 1_000_000n]],
  ['millisecond', [0, 0, 1000n]],
  ['microsecond', [0, 0, 1n]],
]);

function intervalUnit(word: string): readonly [number, number, bigint] | undefined {
  return INTERVAL_UNITS.get(word.toLowerCase().replace(/s$/, ''));
}

/** What follows INTERVAL: `1 day 2 hours`, `'1' day` or `'1 day'`. */
export function readInterval(tokens: TokenStream, at: number): IntervalSyntax {
  const words: string[] = [];
  if (tokens.peek().kind === 'string' && !intervalUnit(tokens.keyword(1))) {
    words.push(...tokens.next().text.trim().split(/\s+/));
  } else {
    do {
      words.push((tokens.accept('-') ? '-' : '') + tokens.next().text, tokens.next().text);
    } while (startsAmount(tokens));
  }
  const interval = { months: 0, days: 0, micros: 0n };
  for (let i = 0; i < words.length; i += 2) {
    const unit = intervalUnit(words[i + 1] ?? '');
    if (!unit || !/^[+-]?\d{1,12}$/.test(words[i]!)) {
      throw tokens.error(at, 'Expected whole numbers with units, as in INTERVAL 1 DAY 6 HOURS');
    }
    const amount = Number(words[i]);
    interval.months += amount * unit[0];
    interval.days += amount * unit[1];
    interval.micros += BigInt(amount) * unit[2];
  }
  return { kind: 'interval', at, ...interval };
}

/** Whether a number and its unit come next. */
export function startsAmount(tokens: TokenStream): boolean {
  const ahead = tokens.keyword() === '-' ? 1 : 0;
  const { kind } = tokens.peek(ahead);
  return (kind === 'number' || kind === 'string') && intervalUnit(tokens.keyword(ahead + 1)) !== undefined;
}
