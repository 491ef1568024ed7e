/** The columns of the checkpoints that Weir writes. */
import { type ColumnType, type Field, parseColumnType, type Value } from '@weir/columns';
import type { Action } from '../actions.ts';

const TEXT_MAP = 'map<string, string>';
const VECTOR_AND_ROW_IDS = `
  deletionVector: struct<storageType: string, pathOrInlineDv: string, offset: int, sizeInBytes: int, cardinality: long>,
  baseRowId: long, defaultRowCommitVersion: long`;

const ACTION_TYPES = {
  txn: 'appId: string, version: long, lastUpdated: long',
  add: `path: string, partitionValues: ${TEXT_MAP}, size: long, modificationTime: long, dataChange: boolean,
    stats: string, tags: ${TEXT_MAP}, ${VECTOR_AND_ROW_IDS}, clusteringProvider: string`,
  remove: `path: string, deletionTimestamp: long, dataChange: boolean, extendedFileMetadata: boolean,
    partitionValues: ${TEXT_MAP}, size: long, ${VECTOR_AND_ROW_IDS}`,
  metaData: `id: string, name: string, description: string, format: struct<provider: string, options: ${TEXT_MAP}>,
    schemaString: string, partitionColumns: array<string>, createdTime: long, configuration: ${TEXT_MAP}`,
  protocol:
    'minReaderVersion: int, minWriterVersion: int, readerFeatures: array<string>, writerFeatures: array<string>',
  domainMetadata: 'domain: string, configuration: string, removed: boolean',
} satisfies Partial<Record<keyof Action, string>>;

export function checkpointFields(moreAddFields: readonly Field[]): Field[] {
  return Object.entries(ACTION_TYPES).map(([name, members]) => {
    const type = parseColumnType(`struct<${members}>`);
    if (name !== 'add' || type.kind !== 'struct') return { name, type, nullable: true };
    return { name, type: { ...type, fields: [...type.fields, ...moreAddFields] }, nullable: true };
  });
}

/** An action, or a part of one, as a column's value. An array stands for a struct that is a value already. */
export function columnValue(type: ColumnType, json: unknown): Value {
  if (json === undefined || json === null) return null;
  if (type.kind === 'long') return BigInt(json as number | bigint);
  if (type.kind === 'map') return Object.entries(json) as Value;
  if (type.kind !== 'struct' || Array.isArray(json)) return json as Value;
  return type.fields.map((field) => columnValue(field.type, (json as Record<string, unknown>)[field.name]));
}
