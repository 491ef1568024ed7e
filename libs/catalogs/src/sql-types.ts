import type { ColumnType } from '@weir/columns';

const NAMES: Readonly<Record<string, string>> = {
  byte: 'tinyint',
  short: 'smallint',
  integer: 'int',
  long: 'bigint',
};

/** A type as Spark's SQL spells it. Hive's is the same, but has only one kind of timestamp. */
export function sqlType(type: ColumnType, dialect: 'spark' | 'hive'): string {
  const of = (inner: ColumnType): string => sqlType(inner, dialect);
  switch (type.kind) {
    case 'decimal':
      return `decimal(${type.precision},${type.scale})`;
    case 'array':
      return `array<${of(type.element)}>`;
    case 'map':
      return `map<${of(type.key)},${of(type.value)}>`;
    case 'struct':
      return `struct<${type.fields.map((field) => `${quoted(field.name)}:${of(field.type)}`).join()}>`;
    case 'timestamp_ntz':
      return dialect === 'hive' ? 'timestamp' : type.kind;
    default:
      return NAMES[type.kind] ?? type.kind;
  }
}

function quoted(name: string): string {
  return /^\w+$/.test(name) ? name : `\`${name.replaceAll('`', '``')}\``;
}
