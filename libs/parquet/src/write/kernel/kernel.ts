/** A thread's one instance of the writer's kernel, whose source is in `libs/parquet/kernel`, and its memory. */
import { needMemory } from '@weir/runtime';
import { KERNEL_BASE64 } from './compiled.ts';
import { SLACK_BYTES } from './contract.ts';

/** A place in the kernel's memory. 0 is none. */
export type Address = number;

type Loop = (...args: number[]) => number;
type Loops = Readonly<
  Record<
    | 'count'
    | 'spanOf'
    | 'keepValid'
    | 'markNulls'
    | 'expandLists'
    | 'writeRuns'
    | 'writeWords'
    | 'writeStrings'
    | 'writeBits'
    | 'writeDecimals'
    | 'indexWords'
    | 'indexStrings'
    | 'findExtremes'
    | 'minRow'
    | 'maxRow',
    Loop
  >
>;

interface Exports extends Loops {
  readonly DICTIONARY_ROWS: { readonly value: Address };
  readonly FREE_MEMORY: { readonly value: Address };
  readonly memory: { readonly buffer: ArrayBuffer; grow(pages: number): number };
}

declare const WebAssembly: {
  Module: new (bytes: Uint8Array) => object;
  Instance: new (module: object) => { readonly exports: Exports };
};

const PAGE_BYTES = 64 << 10;
const MIN_GROWTH_BYTES = 1 << 20;
/** Its memory never shrinks. Only an outsize column needs more, and that must not stay taken. */
const MAX_KEPT_BYTES = 32 << 20;

let compiled: object | undefined;

/** Memory is handed out as a stack: set `used` back to give up all that was taken since. */
export class Kernel {
  readonly loops: Exports;
  /** Where each distinct value of the last dictionary is first met. */
  readonly dictionaryRows: Address;
  used: Address;
  /** Two views of the memory, valid until more is taken. */
  bytes: Uint8Array;
  words: Int32Array;

  constructor() {
    compiled ??= new WebAssembly.Module(Buffer.from(KERNEL_BASE64, 'base64'));
    this.loops = new WebAssembly.Instance(compiled).exports;
    this.dictionaryRows = this.loops.DICTIONARY_ROWS.value;
    this.used = Math.ceil(this.loops.FREE_MEMORY.value / 8) * 8;
    this.bytes = new Uint8Array(this.loops.memory.buffer);
    this.words = new Int32Array(this.loops.memory.buffer);
  }

  /** Its content is whatever was there before. */
  take(byteCount: number): Address {
    const start = this.used;
    const end = start + Math.ceil(byteCount / 8) * 8 + SLACK_BYTES;
    if (end > this.bytes.length) {
      const growth = Math.max(end - this.bytes.length, MIN_GROWTH_BYTES);
      needMemory(growth);
      this.loops.memory.grow(Math.ceil(growth / PAGE_BYTES));
      this.bytes = new Uint8Array(this.loops.memory.buffer);
      this.words = new Int32Array(this.loops.memory.buffer);
    }
    this.used = end;
    return start;
  }

  /** The first so many bytes. A buffer that has fewer is an error, not a cause of made-up values. */
  copyBytes({ buffer, byteOffset, byteLength }: ArrayBufferView, byteCount: number): Address {
    if (!(byteCount <= byteLength)) throw new Error('A column is shorter than it says');
    const address = this.take(byteCount);
    this.bytes.set(new Uint8Array(buffer, byteOffset, byteCount), address);
    return address;
  }

  /** Smaller integers become words. */
  copyWords(integers: Int32Array | Int16Array | Int8Array, length: number): Address {
    if (length > integers.length) throw new Error('A column is shorter than it says');
    const address = this.take(4 * length);
    this.words.set(integers.subarray(0, length), address / 4);
    return address;
  }

  wordAt(words: Address, index: number): number {
    return this.words[words / 4 + index]!;
  }
}

let idle: Kernel | undefined;

/** What `work` takes is valid until it returns. */
export function withKernel<T>(work: (kernel: Kernel) => T): T {
  const kernel = idle ?? new Kernel();
  const { used } = kernel;
  idle = undefined;
  try {
    return work(kernel);
  } finally {
    kernel.used = used;
    if (kernel.bytes.length <= MAX_KEPT_BYTES) idle = kernel;
  }
}
