import { concatenate } from '@weir/columns';
import { type ObjectStore, PART_BYTES, type PartUpload } from '@weir/store';
import type { Retry } from '../chores.ts';

/** Writes one object piece by piece, holding at most a part of it. A small object is one plain `put`. */
export class PartWriter {
  sizeBytes = 0;
  private held: Uint8Array[] = [];
  private partCount = 0;
  private upload: PartUpload | undefined;

  constructor(
    private readonly store: ObjectStore,
    readonly key: string,
    private readonly retry: Retry,
  ) {}

  async write(bytes: Uint8Array): Promise<void> {
    this.held.push(bytes);
    this.sizeBytes += bytes.length;
    if (!this.store.startUpload || this.sizeBytes <= (this.partCount + 1) * PART_BYTES) return;
    this.upload ??= await this.retry(() => this.store.startUpload!(this.key));
    while (this.sizeBytes > (this.partCount + 1) * PART_BYTES)
      await this.putPart(this.upload, this.takePart());
  }

  async finish(): Promise<void> {
    const { upload } = this;
    const rest = concatenate(this.held.splice(0));
    if (!upload) return this.retry(() => this.store.put(this.key, rest));
    await this.putPart(upload, rest);
    await this.retry(() => upload.complete());
    this.upload = undefined;
  }

  /** Never throws: parts that stay behind are invisible, and the error that led here matters more. */
  async abandon(): Promise<void> {
    await this.upload?.abort().catch(() => {});
  }

  private takePart(): Uint8Array {
    const pieces: Uint8Array[] = [];
    for (let wanted = PART_BYTES; wanted > 0; ) {
      const next = this.held.shift()!;
      if (next.length > wanted) this.held.unshift(next.subarray(wanted));
      pieces.push(next.subarray(0, wanted));
      wanted -= next.length;
    }
    return concatenate(pieces);
  }

  private async putPart(upload: PartUpload, bytes: Uint8Array): Promise<void> {
    const index = this.partCount++;
    await this.retry(() => upload.putPart(index, bytes));
  }
}
