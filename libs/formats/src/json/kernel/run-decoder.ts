/** Hands runs of messages to the kernel, for as long as that pays. */

import type { BytesColumn, Column, ColumnBuilder, ColumnType, FixedValues } from '@weir/columns';
import { foldCase } from '../../field-matching.ts';
import type { DecodePlan, MessageList } from '../../record-decoder.ts';
import { fitsDouble } from '../walk.ts';
import { KERNEL_BASE64 } from './compiled.ts';
import {
  BINARY,
  BOOLEAN,
  CELL_BYTES,
  COLUMN_BYTES,
  CONVERTED,
  DATE,
  DECIMAL,
  DOUBLE,
  FLOAT,
  IGNORE,
  INTEGER,
  LIST,
  MAP,
  MAX_INPUT_BYTES,
  MAX_MESSAGES,
  MAX_NAME_BYTES,
  MAX_RESCUED_BYTES,
  REJECT,
  RESCUE,
  RESCUE_FILLED,
  STRING,
  STRUCT,
  TYPED,
} from './contract.ts';
import { nodeCountOf, type Shape } from './shapes.ts';

/** A run has a cost for each column, which fewer messages than this do not earn back. */
const MIN_RUN = 16;
/** After runs that end early, the kernel is passed over for ever more messages, up to this many. */
const MAX_REST = 4096;

/** The kernel holds one shape at a time. It is held weakly, since it leads to column buffers that may be large. */
let installed: WeakRef<Shape> | undefined;
const outputs = new WeakMap<Shape, Output>();

export class RunDecoder {
  /** Of the last call. */
  messagesWithUnknownFields = 0;
  /** Follows the length of the runs, so that little is copied in vain. */
  private nextRun = MAX_MESSAGES;
  private rest = 0;
  private restLeft = 0;

  constructor(
    private readonly shape: Shape,
    private readonly plan: DecodePlan,
    private readonly rescued: ColumnBuilder | undefined,
  ) {}

  /** As `RecordDecoder.decodeRun`. */
  decode(messages: MessageList, chosen: Int32Array, first: number): number {
    if (chosen.length < MIN_RUN || this.restLeft-- > 0) return 0;
    const kernel = loadKernel();
    if (!kernel) return 0;
    if (installed?.deref() !== this.shape) {
      // The earlier shape is gone even if this one fails.
      installed = undefined;
      outputs.set(this.shape, Output.install(kernel, this.shape, this.plan.timeZone === 'UTC'));
      installed = new WeakRef(this.shape);
    }
    const output = outputs.get(this.shape)!;
    const { calls } = kernel;
    let next = first;
    let isDeclined = false;
    this.messagesWithUnknownFields = 0;
    while (!isDeclined && next < chosen.length) {
      const offered = copyIn(
        kernel,
        messages,
        chosen.subarray(next, next + Math.min(this.nextRun, output.capacity)),
      );
      const taken = calls.decode(offered, unknownRuleOf(this.plan));
      this.messagesWithUnknownFields += calls.messagesWithUnknownFields.value;
      if (taken > 0) output.drain(taken);
      this.rescued?.appendRange(kernel.rescued, 0, taken);
      next += taken;
      // A few messages may be all that are left, or all that fit.
      const isWhole = taken > 0 && taken === offered;
      const nextRun = Math.min(MAX_MESSAGES, 2 * Math.max(taken, MIN_RUN));
      this.nextRun = isWhole ? Math.max(this.nextRun, nextRun) : nextRun;
      isDeclined = !isWhole && !(taken > 0 && calls.isFull.value);
    }
    this.rest = !isDeclined || next - first >= MIN_RUN ? 0 : Math.min(MAX_REST, 2 * this.rest + 1);
    this.restLeft = this.rest;
    return next - first;
  }
}

function unknownRuleOf({ unknownFields, rescuesVacant }: DecodePlan): number {
  return { reject: REJECT, ignore: IGNORE, rescue: rescuesVacant ? RESCUE : RESCUE_FILLED }[unknownFields];
}

/** Copies as many of the messages as fit, up to the first that is absent, and returns their number. */
function copyIn({ input, spans }: Kernel, { bytes, starts, ends }: MessageList, chosen: Int32Array): number {
  let count = 0;
  let filled = 0;
  while (count < chosen.length) {
    // Neighbours in one buffer are copied together, with what lies between them.
    const buffer = bytes[chosen[count]!]!;
    const from = starts[chosen[count]!]!;
    const shift = filled - from;
    let to = from;
    for (; count < chosen.length; count++) {
      const message = chosen[count]!;
      const start = starts[message]!;
      const end = ends[message]!;
      if (bytes[message] !== buffer || start < to || start < 0 || end + shift > MAX_INPUT_BYTES) break;
      spans[2 * count] = start + shift;
      spans[2 * count + 1] = end + shift;
      to = end;
    }
    if (to === from) break;
    // `set` is slow for shared memory; `fill` is not.
    input.fill(buffer.subarray(from, to), filled, to + shift);
    filled = to + shift;
  }
  return count;
}

// A thread's one instance of the kernel, whose source is in `libs/formats/kernel`.

/** A node is its address, and a boolean is 0 or 1. */
interface Calls {
  clear(rows: number): void;
  addNode(parent: number, kind: number, nullable: number, fit: number, bound: number, scale: number): number;
  setName(field: number, size: number): void;
  setExactName(field: number, size: number): void;
  cellsOf(node: number): number;
  validityOf(node: number): number;
  mayHaveNulls(node: number): number;
  decode(messageCount: number, unknownRule: number): number;
  readonly messagesWithUnknownFields: { readonly value: number };
  readonly isFull: { readonly value: number };
}

type Exports = Calls &
  Record<
    'INPUT' | 'SPANS' | 'TEXT' | 'NAME' | 'RESCUED' | 'RESCUED_ENDS' | 'RESCUED_VALIDITY',
    { readonly value: number }
  > & {
    readonly memory: { readonly buffer: ArrayBuffer };
  };

declare const WebAssembly: {
  Module: new (bytes: Uint8Array) => object;
  Instance: new (module: object, imports: object) => { readonly exports: Exports };
  validate(bytes: Uint8Array): boolean;
};

export interface Kernel {
  readonly calls: Calls;
  /** It never grows, so views of it last. */
  readonly memory: ArrayBuffer;
  readonly input: Buffer;
  readonly spans: Int32Array;
  readonly text: Uint8Array;
  readonly name: Buffer;
  /** Of the last run. Only for `appendRange`. */
  readonly rescued: BytesColumn;
}

let loaded: { readonly kernel: Kernel | undefined } | undefined;

/** Undefined on a processor without SIMD. */
function loadKernel(): Kernel | undefined {
  loaded ??= { kernel: instantiate(Buffer.from(KERNEL_BASE64, 'base64')) };
  return loaded.kernel;
}

function instantiate(code: Uint8Array): Kernel | undefined {
  if (!WebAssembly.validate(code)) return undefined;
  const parseDouble = (start: number, end: number, fit: number): number => {
    const text = bytes.toString('latin1', start, end);
    return fit === CONVERTED || fitsDouble(text, fit === TYPED) ? Number(text) : Number.NaN;
  };
  const foldName = (start: number, end: number): number => {
    const folded = foldCase(bytes.toString('utf8', start, end));
    return Buffer.byteLength(folded) <= MAX_NAME_BYTES ? name.write(folded) : 0;
  };
  const imports = { numbers: { parseDouble }, names: { foldName } };
  const { exports } = new WebAssembly.Instance(new WebAssembly.Module(code), imports);
  const memory = exports.memory.buffer;
  const bytes: Buffer = Buffer.from(memory);
  const name: Buffer = Buffer.from(memory, exports.NAME.value, MAX_NAME_BYTES);
  return {
    calls: exports,
    memory,
    input: Buffer.from(memory, exports.INPUT.value, MAX_INPUT_BYTES),
    spans: new Int32Array(memory, exports.SPANS.value, 2 * MAX_MESSAGES),
    text: new Uint8Array(memory, exports.TEXT.value, MAX_INPUT_BYTES),
    name,
    rescued: {
      layout: 'bytes',
      type: { kind: 'string' },
      length: MAX_MESSAGES,
      nullCount: Number.NaN,
      validity: new Uint8Array(memory, exports.RESCUED_VALIDITY.value, MAX_MESSAGES / 8),
      offsets: new Int32Array(memory, exports.RESCUED_ENDS.value, MAX_MESSAGES + 1),
      bytes: new Uint8Array(memory, exports.RESCUED.value, MAX_RESCUED_BYTES),
    },
  };
}

// Sets the kernel up for a shape, and takes the rows out of its memory.

/** No power of two, or the columns would all meet in the same lines of the CPU's cache. */
const MAX_ROWS = 8192 + 64;

/** One node of the kernel's, with views of its column. */
export class Output {
  private readonly node: number;
  private readonly children: readonly Output[];
  private readonly validity: Uint8Array;
  private readonly cells: FixedValues | Uint8Array;

  /** Ends the use of every earlier output. */
  static install(kernel: Kernel, root: Shape, isUtc: boolean): Output {
    const fitting = Math.floor(COLUMN_BYTES / nodeCountOf(root) / (CELL_BYTES + 1));
    const capacity = Math.min(MAX_ROWS, fitting & ~63);
    kernel.calls.clear(capacity);
    return new Output(kernel, root, 0, capacity, isUtc);
  }

  private constructor(
    private readonly kernel: Kernel,
    private readonly shape: Shape,
    parent: number,
    /** The rows that each column has room for. */
    readonly capacity: number,
    isUtc: boolean,
  ) {
    const { calls, memory } = kernel;
    this.node = calls.addNode(
      parent,
      shape.kind,
      Number(shape.nullable),
      shape.fit,
      boundOf(shape.type, isUtc),
      shape.type?.kind === 'decimal' ? shape.type.scale : 0,
    );
    if (shape.name !== undefined) {
      calls.setName(this.node, kernel.name.write(foldCase(shape.name)));
      calls.setExactName(this.node, kernel.name.write(shape.name));
    }
    this.validity = new Uint8Array(memory, calls.validityOf(this.node), capacity / 8);
    this.cells = cellsOf(shape.kind, memory, calls.cellsOf(this.node), capacity);
    this.children = shape.children.map((child) => new Output(kernel, child, this.node, capacity, isUtc));
  }

  /** Appends the rows just decoded to the inputs' builders. */
  drain(length: number): void {
    const { builder } = this.shape;
    if (builder) builder.appendRange(this.column(length), 0, length);
    else for (const child of this.children) child.drain(length);
  }

  /** Only for `appendRange`: nulls are not counted, offsets need not start at 0, and small integers have 32 bits. */
  private column(length: number): Column {
    const { cells, children, kernel } = this;
    const type = this.shape.type as ColumnType;
    const validity = kernel.calls.mayHaveNulls(this.node) ? this.validity : undefined;
    const offsets = cells as Int32Array;
    const nullCount = Number.NaN;
    switch (this.shape.kind) {
      case STRING:
      case BINARY:
        return { layout: 'bytes', type, length, nullCount, validity, offsets, bytes: kernel.text };
      case BOOLEAN:
        return { layout: 'bits', type, length, nullCount, validity, bits: cells as Uint8Array };
      case LIST:
        return {
          layout: 'list',
          type,
          length,
          nullCount,
          validity,
          offsets,
          elements: children[0]!.column(offsets[length]!),
        };
      case MAP: {
        const [keys, values] = children.map((child) => child.column(offsets[length]!));
        return { layout: 'map', type, length, nullCount, validity, offsets, keys: keys!, values: values! };
      }
      case STRUCT:
        return {
          layout: 'struct',
          type,
          length,
          nullCount,
          validity,
          children: children.map((child) => child.column(length)),
        };
      default:
        return { layout: 'fixed', type, length, nullCount, validity, values: cells as FixedValues };
    }
  }
}

/** As a node's `bound`. */
function boundOf(type: ColumnType | undefined, isUtc: boolean): number {
  if (type?.kind === 'decimal') return type.precision;
  if (type?.kind === 'timestamp') return Number(isUtc);
  return type?.kind === 'byte' ? 0x7f : type?.kind === 'short' ? 0x7fff : 0x7fffffff;
}

function cellsOf(
  kind: number,
  memory: ArrayBuffer,
  start: number,
  capacity: number,
): FixedValues | Uint8Array {
  if ([STRING, BINARY, LIST, MAP, INTEGER, DATE].includes(kind))
    return new Int32Array(memory, start, capacity + 1);
  if (kind === FLOAT) return new Float32Array(memory, start, capacity);
  if (kind === DOUBLE) return new Float64Array(memory, start, capacity);
  return kind === BOOLEAN
    ? new Uint8Array(memory, start, capacity / 8)
    : new BigInt64Array(memory, start, kind === DECIMAL ? 2 * capacity : capacity);
}
