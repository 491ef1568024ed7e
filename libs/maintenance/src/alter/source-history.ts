import { WeirError } from '@weir/runtime';
import type { Definition } from '@weir/table';
import * as z from 'zod';

export const SOURCE_HISTORY_PROPERTY = 'weir.sourceColumns';

/** A source table's columns, as one event shows them. */
export interface SourceSchema {
  /** The event's stamp. Others with these columns may be earlier. */
  readonly at: string;
  readonly names: readonly string[];
  readonly types: readonly string[];
  /** How many of the first columns are known to be older than this list. */
  readonly oldColumns: number;
}

/** Pairs of a column's name and its next one, which is null if it was dropped. */
export type ColumnFates = readonly (readonly [string, string | null])[];

export interface SourceVersion extends SourceSchema {
  /** Of the columns that the next version does not simply continue. */
  readonly fates: ColumnFates;
}

/** A change that the events do not explain, and that `weir table alter` is to settle. */
export interface OpenChange {
  readonly source: string;
  readonly schema: SourceSchema;
  readonly columns: readonly string[];
}

export interface SourceHistory {
  /** Each table's versions are oldest first. */
  readonly tables: readonly { readonly source: string; readonly versions: readonly SourceVersion[] }[];
  readonly open?: OpenChange | undefined;
}

const NAMES = z.array(z.string());
const SCHEMA = z.object({ at: z.string(), names: NAMES, types: NAMES, oldColumns: z.number() });
const VERSION = SCHEMA.extend({ fates: z.array(z.tuple([z.string(), z.string().nullable()])) });
const HISTORY = z.object({
  tables: z.array(z.object({ source: z.string(), versions: z.array(VERSION) })),
  open: z.object({ source: z.string(), schema: SCHEMA, columns: NAMES }).optional(),
});

export function sourceHistory({ properties }: Definition): SourceHistory {
  try {
    return HISTORY.parse(JSON.parse(properties[SOURCE_HISTORY_PROPERTY] ?? '{"tables":[]}'));
  } catch (cause) {
    const message = `The table property ${SOURCE_HISTORY_PROPERTY} is not as Weir wrote it`;
    throw new WeirError('stop', 'bad_property', message, { hint: 'Set it back, or unset it.', cause });
  }
}

/** The newest name of a column of the first of these versions. Null if it has been dropped since. */
export function newestName(versions: readonly SourceVersion[], name: string): string | null {
  return versions.reduce<string | null>((now, { fates }) => {
    const fate = fates.find(([before]) => before === now);
    return fate ? fate[1] : now;
  }, name);
}
