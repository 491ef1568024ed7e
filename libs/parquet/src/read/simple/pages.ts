/** Decodes the pages of one column chunk that has no nulls. */
import { type Column, type ColumnType, takeRows } from '@weir/columns';
import {
  CODEC,
  DATA_PAGE,
  DICTIONARY_PAGE,
  ENCODING,
  PAGE_CONTENT,
  PAGE_HEADER,
} from '../../parquet-numbers.ts';
import { snappy } from '../../snappy.ts';
import { CHUNK_METADATA } from '../footer.ts';
import { numberIn, parseLeadingThrift, structIn, type ThriftStruct } from '../thrift.ts';
import { need, orNotSimple } from './not-simple.ts';
import { plainColumn } from './plain-values.ts';
import { readRuns, varintAt } from './runs.ts';

export interface StoredChunk {
  readonly bytes: Uint8Array;
  readonly metadata: ThriftStruct;
  readonly type: ColumnType;
  readonly isOptional: boolean;
  readonly rowCount: number;
}

/** What may still be decoded. */
export interface Budget {
  bytes: number;
}

/** One column for each data page. */
export function decodePages(chunk: StoredChunk, budget: Budget): Column[] {
  const { type, rowCount } = chunk;
  const codec = numberIn(chunk.metadata, CHUNK_METADATA.codec);
  const columns: Column[] = [];
  let dictionary: Column | undefined;
  let rest = chunk.bytes;
  for (let rows = 0; rows < rowCount; ) {
    const { value: header, length } = orNotSimple(() => parseLeadingThrift(rest));
    const end = length + countIn(header, PAGE_HEADER.compressedSize, rest.length - length);
    const page = contentOf(header, rest.subarray(length, end), codec, budget);
    rest = rest.subarray(end);

    const isDictionary = numberIn(header, PAGE_HEADER.type) === DICTIONARY_PAGE.type;
    const content = structIn(header, (isDictionary ? DICTIONARY_PAGE : DATA_PAGE).headerId);
    const encoding = numberIn(content, PAGE_CONTENT.encoding);
    if (isDictionary) {
      need(encoding === ENCODING.plain && !dictionary && rows === 0);
      dictionary = plainColumn(type, page, countIn(content, PAGE_CONTENT.count, page.length));
      continue;
    }
    need(numberIn(header, PAGE_HEADER.type) === DATA_PAGE.type);
    const count = countIn(content, PAGE_CONTENT.count, rowCount - rows);
    const values = chunk.isOptional ? afterLevels(page, content, count) : page;
    need(encoding === ENCODING.plain || encoding === ENCODING.dictionary);
    columns.push(
      encoding === ENCODING.plain
        ? plainColumn(type, values, count)
        : lookUp(dictionary, values, count, budget),
    );
    rows += count;
  }
  need(rest.length === 0);
  return columns;
}

function countIn(struct: ThriftStruct | undefined, id: number, most: number): number {
  const count = numberIn(struct, id) ?? 0;
  need(count > 0 && count <= most);
  return count;
}

function contentOf(
  header: ThriftStruct,
  stored: Uint8Array,
  codec: number | undefined,
  budget: Budget,
): Uint8Array {
  need(!header.has(PAGE_HEADER.checksum));
  const sizeBytes = countIn(header, PAGE_HEADER.uncompressedSize, budget.bytes);
  budget.bytes -= sizeBytes;
  if (codec === CODEC.none) return stored;
  // Snappy starts with the size that it will allocate.
  need(codec === CODEC.snappy && varintAt(stored, 0).value === sizeBytes);
  return orNotSimple(
    () => snappy().uncompressSync(stored, { asBuffer: true, copyOutputData: true }) as Buffer,
  );
}

/** The definition levels must say that every row has a value. */
function afterLevels(page: Uint8Array, content: ThriftStruct | undefined, count: number): Uint8Array {
  need(numberIn(content, PAGE_CONTENT.definitionEncoding) === ENCODING.runs && page.length >= 4);
  const end = 4 + new DataView(page.buffer, page.byteOffset).getUint32(0, true);
  need(end <= page.length && !readRuns(page.subarray(4, end), 1, count, 2).includes(0));
  return page.subarray(end);
}

function lookUp(dictionary: Column | undefined, values: Uint8Array, count: number, budget: Budget): Column {
  need(dictionary && values.length > 0);
  const indexes = readRuns(values.subarray(1), values[0]!, count, dictionary.length);
  budget.bytes -= 8 * count;
  if (dictionary.layout === 'bytes') {
    const { offsets } = dictionary;
    for (const index of indexes) budget.bytes -= offsets[index + 1]! - offsets[index]!;
  }
  need(budget.bytes >= 0);
  return takeRows(dictionary, indexes);
}
