import { ByteKeyMap } from '@weir/columns';
import { FAILED, type JsonSource } from './source.ts';

/** An object whose keys are data would otherwise fill memory with them. */
const MAX_SPARE_KEYS = 1024;
const MAX_REMEMBERED_KEY_BYTES = 256;

/** One spelling of a key, quotes included, and what it stands for. */
export class Key<Meaning> {
  /** The key that came next last time. Producers mostly keep one order, so it is tried first. */
  next: Key<Meaning> | undefined = undefined;
  readonly length: number;
  private readonly words: number[] = [];
  private readonly lastWord: number;
  private readonly lastMask: number;

  constructor(
    view: DataView,
    start: number,
    end: number,
    readonly meaning: Meaning,
  ) {
    this.length = end - start;
    let at = start;
    for (; at + 4 < end; at += 4) this.words.push(view.getInt32(at, true));
    this.lastMask = (-1 >>> (32 - 8 * (end - at))) | 0;
    this.lastWord = view.getInt32(at, true) & this.lastMask;
  }

  isAt(view: DataView, start: number): boolean {
    const { words } = this;
    let at = start;
    for (let i = 0; i < words.length; i++, at += 4) {
      if (view.getInt32(at, true) !== words[i]) return false;
    }
    return (view.getInt32(at, true) & this.lastMask) === this.lastWord;
  }
}

/** The keys met at one place in the messages. Only a new spelling is decoded and looked up by name. */
export class KeyTable<Meaning> {
  /** Stands before an object's first key. */
  readonly opening: Pick<Key<Meaning>, 'next'>;
  private keys = new ByteKeyMap<Key<Meaning>>();
  private readonly capacity: number;

  constructor(
    private readonly source: JsonSource,
    expectedKeys: number,
    private readonly meaningOf: (name: string) => Meaning,
  ) {
    this.capacity = expectedKeys + MAX_SPARE_KEYS;
    this.opening = { next: undefined };
  }

  /** The key at `start`, or undefined, with a fault, if there is no valid string. */
  read(previous: Pick<Key<Meaning>, 'next'>, start: number): Key<Meaning> | undefined {
    const expected = previous.next;
    return expected?.isAt(this.source.view, start) ? expected : this.lookUp(previous, start);
  }

  private lookUp(previous: Pick<Key<Meaning>, 'next'>, start: number): Key<Meaning> | undefined {
    const { source } = this;
    const end = source.skipString(start);
    if (end === FAILED) return undefined;
    let key = this.keys.get(source.bytes, start, end);
    if (key === undefined) {
      key = new Key(source.view, start, end, this.meaningOf(source.stringAt(start)));
      if (key.length > MAX_REMEMBERED_KEY_BYTES) return key;
      if (this.keys.size >= this.capacity) this.forget();
      this.keys.add(source.bytes, start, end, key);
    }
    previous.next = key;
    return key;
  }

  private forget(): void {
    this.keys = new ByteKeyMap();
    this.opening.next = undefined;
  }
}
