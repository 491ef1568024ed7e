/** Decodes any Parquet file, by way of parquet-wasm and Arrow. */

import type { Column, Field } from '@weir/columns';
import { RecordBatchReader } from 'apache-arrow';
import { conformFields } from './conform.ts';
import { decodeToArrow } from './decoder.ts';
import type { FieldMatching } from './matching.ts';

export interface DecodedChunk {
  readonly columns: Column[];
  readonly sizeBytes: number;
}

/** `length` rows from row `offset` on. */
export function generalColumns(
  file: Uint8Array,
  { offset, length }: { readonly offset: number; readonly length: number },
  fields: readonly Field[],
  matching: FieldMatching,
): DecodedChunk {
  const stream = decodeToArrow(file, offset, length);
  const stored = RecordBatchReader.from(stream).readAll()[0]?.data;
  if (stored?.length !== length) throw new Error('it holds fewer rows than its footer says');
  return { columns: conformFields(stored, fields, { length, matching, path: '' }), sizeBytes: stream.length };
}
