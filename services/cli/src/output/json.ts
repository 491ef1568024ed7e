import { printable } from '@weir/runtime';
import { stringify } from 'lossless-json';

/** One line of JSON. A bigint is written as a number with all of its digits. */
export function formatJson(value: unknown): string {
  return printable(stringify(value) ?? 'null');
}
