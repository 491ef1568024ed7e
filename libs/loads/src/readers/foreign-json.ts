/** A JSON file of another shape, such as a wrapper or a server's error, must not load as rows of nulls. */
import { unreadable } from '../sources/file-system.ts';
import type { Batch, FileRows, Messages } from './messages.ts';
import type { Wanted } from './wanted.ts';

const DECODER = new TextDecoder();

/** Undefined for what is no object, which the decoder names as a bad row. */
function membersOf({ bytes, starts, ends }: Messages, row: number): string[] | undefined {
  try {
    const value: unknown = JSON.parse(DECODER.decode(bytes.subarray(starts[row], ends[row])));
    return value && typeof value === 'object' && !Array.isArray(value) ? Object.keys(value) : undefined;
  } catch {
    return undefined;
  }
}

/** Records are looked into only until one has a field that the pipeline reads. */
export function refusingForeign(rows: FileRows, fileName: string, wanted: Wanted): FileRows {
  async function* batches(): AsyncGenerator<Batch> {
    let isOurs = false;
    let hasObjects = false;
    for await (const batch of rows.batches) {
      for (let row = 0; !isOurs && row < batch.messages.lines.length; row++) {
        const members = membersOf(batch.messages, row);
        hasObjects ||= members !== undefined;
        isOurs = members !== undefined && !wanted.ignoresAll(members);
      }
      yield batch;
    }
    if (isOurs || !hasObjects) return;
    throw unreadable(
      fileName,
      `no record has any of the pipeline's fields (${wanted.summary})`,
      'A JSON file must hold one object to a line, or be an array of objects, with nothing wrapped around them.',
    );
  }
  return { ...rows, batches: batches() };
}
