/**
 * A row group's least and greatest strings are found once, for the Delta statistics, and written into the Parquet
 * footer from there. parquet-wasm would find them again, at a tenth of the cost of the whole file.
 */
import { CHUNK_METADATA } from '../reading/footer.ts';
import { setNumber, type ThriftList, type ThriftStruct, WIRE } from '../reading/thrift.ts';

/** Longer bounds must be shortened, which is left to parquet-wasm. */
export const MAX_FOOTER_BOUND_BYTES = 64;

/** Field ids of `Statistics` in parquet.thrift. */
const STATISTICS = { nullCount: 3, max: 5, min: 6, isMaxExact: 7, isMinExact: 8 } as const;

export interface ExactBounds {
  readonly min: Uint8Array;
  readonly max: Uint8Array;
  readonly nullCount: number;
}

/** Of one row group, by the name of a top-level string column. */
export type StringBounds = ReadonlyMap<string, ExactBounds>;

/** Sets a column chunk's statistics, if it is one of these columns. */
export function writeBounds(chunkMetadata: ThriftStruct, bounds: StringBounds): void {
  const path = (chunkMetadata.get(CHUNK_METADATA.path)!.value as ThriftList).items;
  const own = path.length === 1 && bounds.get(Buffer.from(path[0] as Uint8Array).toString());
  if (!own) return;
  const statistics: ThriftStruct = new Map();
  setNumber(statistics, STATISTICS.nullCount, WIRE.i64, own.nullCount);
  statistics.set(STATISTICS.max, { wire: WIRE.binary, value: own.max });
  statistics.set(STATISTICS.min, { wire: WIRE.binary, value: own.min });
  setNumber(statistics, STATISTICS.isMaxExact, WIRE.true, WIRE.true);
  setNumber(statistics, STATISTICS.isMinExact, WIRE.true, WIRE.true);
  chunkMetadata.set(CHUNK_METADATA.statistics, { wire: WIRE.struct, value: statistics });
}
