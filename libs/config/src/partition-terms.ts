/** An entry of `partitionBy`: a column, or for Iceberg a transform of one, such as `day(ts)` or `bucket(16, id)`. */

export interface PartitionTermConfig {
  readonly column: string;
  /** As an Iceberg spec has it: `identity`, `day`, `bucket[16]`. */
  readonly transform: string;
}

export const TRANSFORM_FORMS = 'year(c), month(c), day(c), hour(c), bucket(N, c) or truncate(N, c)';

const BY_TIME = /^(year|month|day|hour)s?\s*\(\s*(.+?)\s*\)$/i;
const BY_NUMBER = /^(bucket|truncate)\s*\(\s*([1-9]\d{0,8})\s*,\s*(.+?)\s*\)$/i;

export function parsePartitionTerm(text: string): PartitionTermConfig {
  const [, unit, time] = BY_TIME.exec(text) ?? [];
  if (unit) return { column: time!, transform: unit.toLowerCase() };
  const [, name, number, column] = BY_NUMBER.exec(text) ?? [];
  return name
    ? { column: column!, transform: `${name.toLowerCase()}[${number}]` }
    : { column: text, transform: 'identity' };
}

export function formatPartitionTerm({ column, transform }: PartitionTermConfig): string {
  const [name, number] = transform.split(/[[\]]/);
  return name === 'identity' ? column : `${name}(${number ? `${number}, ` : ''}${column})`;
}

/** Joins again what a list has split at the comma of `bucket(16, id)`, and gives each transform its one spelling. */
export function partitionTermsOf(items: readonly string[]): string[] {
  const terms: string[] = [];
  for (const item of items) {
    const isOpen = /^(bucket|truncate)\s*\([^)]*$/i.test(terms.at(-1) ?? '');
    terms.push(isOpen ? `${terms.pop()}, ${item}` : item);
  }
  return terms.map((text) => formatPartitionTerm(parsePartitionTerm(text)));
}
