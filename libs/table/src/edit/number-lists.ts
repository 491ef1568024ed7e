/** Lists with an entry for each row of a batch. As plain arrays or text they would outweigh the batch itself. */
import { createHash } from 'node:crypto';

export class NumberList {
  private values = new Uint32Array(16);
  private length = 0;

  push(value: number): void {
    if (this.length === this.values.length) {
      const grown = new Uint32Array(2 * this.length);
      grown.set(this.values);
      this.values = grown;
    }
    this.values[this.length++] = value;
  }

  finish(): Uint32Array {
    return this.values.slice(0, this.length);
  }
}

export function indexesWhere(length: number, isChosen: (index: number) => boolean): Uint32Array {
  const chosen = new NumberList();
  for (let index = 0; index < length; index++) if (isChosen(index)) chosen.push(index);
  return chosen.finish();
}

/** Stands for its parts when all that matters is whether they are the same as before. */
export function fingerprint(...parts: readonly (string | Uint8Array | Uint32Array)[]): string {
  const hash = createHash('sha256');
  for (const part of parts) hash.update(`${part.length}:`).update(part);
  return hash.digest('base64');
}
