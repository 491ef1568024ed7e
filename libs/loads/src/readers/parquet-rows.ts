import {
  type ColumnType,
  type Field,
  formatValueAsJson,
  isNullAt,
  type ParquetSource,
  readParquet,
  valueAt,
} from '@weir/columns';
import { messageOf, WeirError } from '@weir/errors';
import { parquetMetadataAsync, parquetSchema, type SchemaElement, type SchemaTree } from 'hyparquet';
import { unreadable } from '../sources/file-system.ts';
import { spool } from '../sources/spool.ts';
import { type Content, chunksOf, type OnRead } from './content.ts';
import { type Batch, type FileRows, messagesOf } from './messages.ts';
import type { Wanted } from './wanted.ts';

const BATCH_CHARACTERS = 64 << 10;
const MAX_DECIMAL_DIGITS = 38;
const TEXT_ANNOTATIONS = new Set(['UTF8', 'STRING', 'ENUM', 'JSON']);
/** An unsigned integer takes the next wider type. */
const INTEGER_TYPES: Readonly<Record<number, ColumnType>> = {
  8: { kind: 'byte' },
  16: { kind: 'short' },
  32: { kind: 'integer' },
  64: { kind: 'long' },
  128: { kind: 'decimal', precision: 20, scale: 0 },
};

function leafType(element: SchemaElement): ColumnType {
  const { type, logical_type: logical } = element;
  const annotation = element.converted_type ?? logical?.type ?? '';
  if (annotation === 'DECIMAL') {
    const { precision = 0, scale = 0 } = logical?.type === 'DECIMAL' ? logical : element;
    if (precision <= MAX_DECIMAL_DIGITS) return { kind: 'decimal', precision, scale };
  } else if (annotation === 'DATE') return { kind: 'date' };
  else if (logical?.type === 'TIMESTAMP' && !logical.isAdjustedToUTC) return { kind: 'timestamp_ntz' };
  else if (annotation.startsWith('TIMESTAMP') || type === 'INT96') return { kind: 'timestamp' };
  else if (TEXT_ANNOTATIONS.has(annotation) || annotation === 'NULL') return { kind: 'string' };
  else if (/^(U?INT(_\d+|EGER))?$/.test(annotation) && (type === 'INT32' || type === 'INT64')) {
    const [, unsigned, bits = type.slice('INT'.length)] = /^(U)?INT_(\d+)$/.exec(annotation) ?? [];
    return INTEGER_TYPES[Number(bits) * (unsigned ? 2 : 1)]!;
  } else if (type === 'BOOLEAN') return { kind: 'boolean' };
  else if (type === 'FLOAT' || type === 'DOUBLE') return { kind: type === 'FLOAT' ? 'float' : 'double' };
  else if (annotation === '' || annotation === 'UUID' || annotation === 'BSON') return { kind: 'binary' };
  throw new Error(`its column ${element.name} is a ${annotation}, for which Delta has no type`);
}

function typeOf(node: SchemaTree): ColumnType {
  const type = singleType(node);
  return node.element.repetition_type === 'REPEATED'
    ? { kind: 'array', element: type, containsNull: true }
    : type;
}

function singleType({ element, children }: SchemaTree): ColumnType {
  const [repeated] = children;
  if (repeated === undefined) return leafType(element);
  const annotation = element.converted_type ?? element.logical_type?.type ?? '';
  const [first, second] = repeated.children;
  if (annotation.startsWith('MAP') && first && second)
    return { kind: 'map', key: typeOf(first), value: typeOf(second), valueContainsNull: true };
  if (annotation !== 'LIST') return { kind: 'struct', fields: children.map(fieldOf) };
  // Old writers leave out the middle level of a list.
  const hasThreeLevels = first && !second && !/^array$|_tuple$/.test(repeated.element.name);
  return {
    kind: 'array',
    element: hasThreeLevels ? typeOf(first) : singleType(repeated),
    containsNull: true,
  };
}

function fieldOf(node: SchemaTree): Field {
  return { name: node.element.name, type: typeOf(node), nullable: true };
}

async function storedFields(source: ParquetSource): Promise<Field[]> {
  const slice = async (start: number, end: number = source.sizeBytes): Promise<ArrayBuffer> =>
    new Uint8Array(await source.read(start, end)).buffer;
  try {
    const metadata = await parquetMetadataAsync({ byteLength: source.sizeBytes, slice });
    return parquetSchema(metadata).children.map(fieldOf);
  } catch (error) {
    if (error instanceof WeirError) throw error;
    const problem = messageOf(error);
    throw unreadable(
      source.name,
      problem.startsWith('its ') ? problem : `it is cut short or not Parquet (${problem})`,
    );
  }
}

async function* batchesOf(
  source: ParquetSource,
  fields: readonly Field[],
  names: readonly string[],
): AsyncGenerator<Batch> {
  const keys = names.map((name) => `${JSON.stringify(name)}:`);
  let rowNumber = 0;
  for await (const { columns, length } of readParquet(source, fields)) {
    for (let row = 0; row < length; ) {
      const texts: string[] = [];
      const lines: number[] = [];
      for (let characters = 0; row < length && characters < BATCH_CHARACTERS; row++) {
        const members: string[] = [];
        for (const [index, column] of columns.entries()) {
          if (!isNullAt(column, row))
            members.push(keys[index] + formatValueAsJson(column.type, valueAt(column, row)));
        }
        texts.push(`{${members.join()}}`);
        lines.push(++rowNumber);
        characters += texts.at(-1)!.length;
      }
      yield { messages: messagesOf(texts, lines), unread: [] };
    }
  }
}

/** Text that an old writer did not mark as text is read as text where the pipeline wants that. */
function asWanted(field: Field, wanted: Wanted): Field {
  const isText =
    field.type.kind === 'binary' && wanted.typesOf(field.name).some(({ kind }) => kind === 'string');
  return isText ? { ...field, type: { kind: 'string' } } : field;
}

export async function parquetRows(content: Content, wanted: Wanted, onRead: OnRead): Promise<FileRows> {
  // Parquet is read from its end, which gzip does not allow.
  const copy = content.isGzipped ? await spool(content.file.name, chunksOf(content)) : undefined;
  const file = copy ?? content.file;
  const stored = await storedFields(file).catch(async (error: unknown) => {
    await copy?.close();
    throw error;
  });
  const fields = stored.map((field) => asWanted(field, wanted));
  const names = wanted.namesFor(
    fields.map(({ name }) => name),
    file.name,
  );
  let readBytes = 0;
  const read = (start: number, end: number): Promise<Uint8Array> => {
    readBytes += end - start;
    onRead(Math.min(1, readBytes / file.sizeBytes) * content.file.sizeBytes);
    return file.read(start, end);
  };
  async function* batches(): AsyncGenerator<Batch> {
    try {
      yield* batchesOf({ name: file.name, sizeBytes: file.sizeBytes, read }, fields, names);
    } finally {
      await copy?.close();
    }
  }
  const named = fields.map((field, index) => ({ ...field, name: names[index]! }));
  return { unit: 'row', fields: named.filter(({ name }) => wanted.getsColumn(name)), batches: batches() };
}
