/** Named as Delta's schema JSON names them. */
export type PrimitiveKind =
  | 'boolean'
  | 'byte'
  | 'short'
  | 'integer'
  | 'long'
  | 'float'
  | 'double'
  | 'string'
  | 'binary'
  | 'date'
  | 'timestamp'
  | 'timestamp_ntz';

export interface PrimitiveType {
  readonly kind: PrimitiveKind;
}

export interface DecimalType {
  readonly kind: 'decimal';
  readonly precision: number;
  readonly scale: number;
}

export interface StructType {
  readonly kind: 'struct';
  readonly fields: readonly Field[];
}

export interface ArrayType {
  readonly kind: 'array';
  readonly element: ColumnType;
  readonly containsNull: boolean;
}

export interface MapType {
  readonly kind: 'map';
  readonly key: ColumnType;
  readonly value: ColumnType;
  readonly valueContainsNull: boolean;
}

/** Plain data, so that it crosses to a worker thread unchanged. */
export type ColumnType = PrimitiveType | DecimalType | StructType | ArrayType | MapType;

export interface Field {
  readonly name: string;
  readonly type: ColumnType;
  readonly nullable: boolean;
  /** Delta's field metadata, kept as found. */
  readonly metadata?: Readonly<Record<string, unknown>>;
}
