export interface GeneratedRecord {
  /** The Kafka value, on one line. */
  readonly json: string;
  /** What `rowTextSql` must give for this record's row. */
  readonly rowText: string;
}

export interface Workload {
  readonly name: string;
  /** Spark SQL type names. Every peer writes these columns and the four `_kafka_*` ones. */
  readonly columns: Readonly<Record<string, string>>;
  /** Columns with few values, for peers that must be told where a dictionary pays. */
  readonly lowCardinality: readonly string[];
  /** A DataFusion expression that puts every column of a row into one string. */
  readonly rowTextSql: string;
  /** The same records on every call. */
  generate(count: number): Iterable<GeneratedRecord>;
}
