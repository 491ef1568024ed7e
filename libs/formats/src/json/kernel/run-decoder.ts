/** Hands runs of messages to the kernel, for as long as that pays. */
import type { MessageList } from '../../record-decoder.ts';
import { MAX_INPUT_BYTES, MAX_MESSAGES } from './contract.ts';
import { type Kernel, loadKernel } from './instance.ts';
import { Output } from './outputs.ts';
import type { Shape } from './shapes.ts';

/** A run has a cost for each column, which fewer messages than this do not earn back. */
const MIN_RUN = 16;
/** After runs that end early, the kernel is passed over for ever more messages, up to this many. */
const MAX_REST = 4096;

/** The kernel holds one shape at a time. It is held weakly, since it leads to column buffers that may be large. */
let installed: WeakRef<Shape> | undefined;
const outputs = new WeakMap<Shape, Output>();

export class RunDecoder {
  /** Of the last run. */
  messagesWithUnknownFields = 0;
  /** Follows the length of the runs, so that little is copied in vain. */
  private nextRun = MAX_MESSAGES;
  private rest = 0;
  private restLeft = 0;

  constructor(
    private readonly shape: Shape,
    private readonly skipsUnknownFields: boolean,
  ) {}

  /** As `RecordDecoder.decodeRun`. */
  decode(messages: MessageList, chosen: Int32Array, first: number): number {
    if (chosen.length - first < MIN_RUN || this.restLeft-- > 0) return 0;
    const kernel = loadKernel();
    if (!kernel) return 0;
    if (installed?.deref() !== this.shape) {
      // The earlier shape is gone even if this one fails.
      installed = undefined;
      outputs.set(this.shape, Output.install(kernel, this.shape));
      installed = new WeakRef(this.shape);
    }
    const output = outputs.get(this.shape)!;
    const offered = copyIn(
      kernel,
      messages,
      chosen.subarray(first, first + Math.min(this.nextRun, output.capacity)),
    );
    const taken = kernel.calls.decode(offered, Number(this.skipsUnknownFields));
    this.messagesWithUnknownFields = kernel.calls.messagesWithUnknownFields.value;
    if (taken > 0) output.drain(taken);

    this.nextRun = Math.min(MAX_MESSAGES, 2 * Math.max(taken, MIN_RUN));
    this.rest = taken >= MIN_RUN ? 0 : Math.min(MAX_REST, 2 * this.rest + 1);
    this.restLeft = this.rest;
    return taken;
  }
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
