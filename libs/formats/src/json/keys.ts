import { SPACE } from './characters.ts';
import { FAILED, type JsonSource, MAX_LOOKAHEAD_BYTES } from './source.ts';

/** An object whose keys are data would otherwise fill memory with them. */
const MAX_SPARE_KEYS = 1024;
const MAX_KEYS_IN_BUCKET = 8;
/** Shorter than this is only the empty name. */
const MIN_KEY_BYTES = 4;
const MAX_HASHED_BYTES = MAX_LOOKAHEAD_BYTES - 4;
const HASH_MULTIPLIER = 0x2c1b3c6d;

/**
 * One spelling of a key, from its opening quote up to its value, and what it stands for. It is compared eight
 * bytes at a time, as doubles: two are equal only if their bits are, zero aside, and JSON has no zero bytes.
 */
export class Key<Meaning> {
  /** The key that came next last time. Producers mostly keep one order, so it is tried first. */
  next: Key<Meaning> | undefined = undefined;
  nextInBucket: Key<Meaning> | undefined = undefined;
  readonly length: number = 0;
  /** The first and last eight bytes, or four of a short key. They may overlap. */
  private readonly head: number = Number.NaN;
  private readonly tail: number = Number.NaN;
  private readonly middle: number[] = [];

  constructor(
    view: DataView,
    start: number,
    end: number,
    readonly meaning: Meaning,
  ) {
    this.length = end - start;
    if (!this.isComparable) return;
    const isShort = this.length < 8;
    this.head = isShort ? view.getInt32(start, true) : view.getFloat64(start, true);
    this.tail = isShort ? view.getInt32(end - 4, true) : view.getFloat64(end - 8, true);
    for (let at = start + 8; at < end - 8; at += 8) this.middle.push(view.getFloat64(at, true));
  }

  get isComparable(): boolean {
    return this.length >= MIN_KEY_BYTES && this.length < MAX_LOOKAHEAD_BYTES;
  }

  isAt(view: DataView, start: number): boolean {
    const end = start + this.length;
    const endsMatch =
      this.length < 8
        ? view.getInt32(start, true) === this.head && view.getInt32(end - 4, true) === this.tail
        : view.getFloat64(start, true) === this.head && view.getFloat64(end - 8, true) === this.tail;
    return (
      endsMatch && view.getUint8(end) > SPACE && (this.length <= 16 || this.hasMiddleAt(view, start + 8))
    );
  }

  private hasMiddleAt(view: DataView, start: number): boolean {
    const { middle } = this;
    for (let i = 0; i < middle.length; i++) {
      if (view.getFloat64(start + 8 * i, true) !== middle[i]) return false;
    }
    return true;
  }
}

/** The keys met at one place in the messages. Only a new spelling is decoded and looked up by name. */
export class KeyTable<Meaning> {
  /** Stands before an object's first key. */
  readonly opening: Pick<Key<Meaning>, 'next'> = { next: undefined };
  private readonly buckets: (Key<Meaning> | undefined)[];
  private readonly capacity: number;
  private size = 0;

  constructor(
    private readonly source: JsonSource,
    expectedKeys: number,
    private readonly meaningOf: (name: string) => Meaning,
  ) {
    this.capacity = expectedKeys + MAX_SPARE_KEYS;
    this.buckets = new Array(2 ** Math.ceil(Math.log2(4 * expectedKeys + 256))).fill(undefined);
  }

  /** The key at `start`, or undefined, with a fault, if there is no valid string and colon. */
  lookUp(previous: Pick<Key<Meaning>, 'next'>, start: number): Key<Meaning> | undefined {
    const { view } = this.source;
    const bucket = hashName(view, start) & (this.buckets.length - 1);
    let keysPassed = 0;
    for (let key = this.buckets[bucket]; key !== undefined; key = key.nextInBucket, keysPassed++) {
      if (!key.isAt(view, start)) continue;
      previous.next = key;
      return key;
    }
    const key = this.readNew(start);
    if (key?.isComparable && keysPassed < MAX_KEYS_IN_BUCKET) this.remember(key, bucket);
    return key;
  }

  private readNew(start: number): Key<Meaning> | undefined {
    const { source } = this;
    const nameEnd = source.skipString(start);
    const valueStart = nameEnd === FAILED ? FAILED : source.skipColon(nameEnd);
    if (valueStart === FAILED) return undefined;
    return new Key(source.view, start, valueStart, this.meaningOf(source.stringAt(start)));
  }

  private remember(key: Key<Meaning>, bucket: number): void {
    if (++this.size > this.capacity) {
      this.buckets.fill(undefined);
      this.opening.next = undefined;
      this.size = 1;
    }
    key.nextInBucket = this.buckets[bucket];
    this.buckets[bucket] = key;
  }
}

/** Of what follows the opening quote, up to the next quote. It need not be a valid name. */
function hashName(view: DataView, start: number): number {
  let hash = 0;
  for (let at = start + 1; at < start + MAX_HASHED_BYTES; at += 4) {
    const word = view.getInt32(at, true);
    const marks = quoteBytes(word);
    // Only the bytes before the mark belong to the name.
    hash = Math.imul(hash ^ (word & (((marks & -marks) >>> 7) - 1)), HASH_MULTIPLIER);
    hash ^= hash >>> 15;
    if (marks !== 0) break;
  }
  return hash;
}

/** The lowest set bit marks the first of four bytes that is a quote. */
function quoteBytes(word: number): number {
  const quotes = word ^ 0x22222222;
  return ((quotes - 0x01010101) | 0) & ~quotes & 0x80808080;
}
