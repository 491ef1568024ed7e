export interface GeneratedRecord {
  /** The Kafka value: JSON text, or an Avro body. */
  readonly value: string | Uint8Array;
  /** What `rowTextSql` must give for this record's row. */
  readonly rowText: string;
}

/** A struct is its fields by name, and an array is a list of its one type of element. */
export type ColumnSpec =
  | 'string'
  | 'long'
  | 'int'
  | 'double'
  | 'boolean'
  | 'timestamp'
  | 'decimal(12,2)'
  | readonly [ColumnSpec]
  | ColumnSpecs;

export interface ColumnSpecs {
  readonly [name: string]: ColumnSpec;
}

export interface Workload {
  readonly name: string;
  /** Every peer writes these columns and the four `_kafka_*` ones. */
  readonly columns: ColumnSpecs;
  /** What Weir is told, if less than the columns and to ignore other fields. It may then add `_rescued`. */
  readonly settings?: 'columns' | 'none';
  readonly partitionBy?: readonly string[];
  /** Set if the values are Avro, which is sent in the schema registry's wire format. */
  readonly avroSchema?: string;
  /** Large records are fewer by this factor, so that each topic has about the same size. */
  readonly fewerBy?: number;
  /** Columns with few values, for peers that must be told where a dictionary pays. Nested ones are dotted. */
  readonly lowCardinality: readonly string[];
  /** A DataFusion expression that puts every column of a row into one string. */
  readonly rowTextSql: string;
  /** The same records on every call. */
  generate(count: number): Iterable<GeneratedRecord>;
}

export function isList(spec: ColumnSpec): spec is readonly [ColumnSpec] {
  return Array.isArray(spec);
}

/** As Spark SQL spells it. */
export function typeName(spec: ColumnSpec): string {
  if (typeof spec === 'string') return spec;
  if (isList(spec)) return `array<${typeName(spec[0])}>`;
  return `struct<${Object.entries(spec).map(([name, field]) => `${name}: ${typeName(field)}`)}>`;
}
