/** Works out what became of a source table's columns from one list of them to the next. Pure. */
import { isDeepStrictEqual } from 'node:util';
import { formatColumnType } from '@weir/columns';
import {
  type ChangeEvent,
  isBeforeEvent,
  type MessageSchema,
  parseStamp,
  withMemberNames,
} from '@weir/formats';
import {
  type ColumnFates,
  newestName,
  type SourceHistory,
  type SourceSchema,
  type SourceVersion,
} from '@weir/maintenance';

/** They are all in the table's metadata. */
const MAX_VERSIONS = 32;
/** Postgres, which alone adds columns only at the end. */
const POSTGRES_POSITION = /^(0{20}-)?\d{20}@/;

/** What a history becomes with one more list of columns. */
export interface SourceChange {
  readonly history: SourceHistory;
  /** Whether the list follows all the others of its table, of which there is one at least. */
  readonly isLatest: boolean;
  /** For stored rows: by the name that a column had in the history before. */
  readonly effects: ColumnFates;
  /** Columns that were renamed or dropped, each with its likeliest new name. If there are any, the rest is void. */
  readonly doubts: ColumnFates;
}

function lastBefore(versions: readonly SourceVersion[], stamp: string): number {
  const event = parseStamp(stamp);
  return versions.findLastIndex(({ at }) => isBeforeEvent(parseStamp(at), event));
}

/** The index of an event's version, or -1. A list can come back, so only the two around the event count. */
export function versionOf(
  versions: readonly SourceVersion[],
  stamp: string,
  fits: readonly boolean[],
): number {
  if (versions.length === 1) return fits[0] ? 0 : -1;
  const last = lastBefore(versions, stamp);
  return fits[last] ? last : fits[last + 1] ? last + 1 : -1;
}

export function isSameSchema(
  a: Pick<SourceSchema, 'names' | 'types'>,
  b: Pick<SourceSchema, 'names' | 'types'>,
): boolean {
  return isDeepStrictEqual([a.names, a.types], [b.names, b.types]);
}

/** `known` is what the operator has said, or what an earlier comparison found. */
export function withSourceSchema(
  { tables }: SourceHistory,
  source: string,
  schema: SourceSchema,
  known: ColumnFates = [],
): SourceChange {
  const before = tables.find((each) => each.source === source)?.versions ?? [];
  const place = lastBefore(before, schema.at) + 1;
  const [previous, next] = [before[place - 1], before[place]];
  const settled = [...known, ...(previous?.fates ?? [])];
  const into = previous && compare(previous, schema, settled);
  const onward = next && compare(schema, next, settled);
  const versions = [
    ...before.slice(0, place).map((each) => (each === previous ? { ...each, fates: into!.fates } : each)),
    { ...schema, fates: onward?.fates ?? [] },
    ...before.slice(place),
  ];
  const effects = (previous?.names ?? []).flatMap((name) => {
    const [was, is] = [before, versions].map((list) => newestName(list.slice(place - 1), name));
    return was === null || was === is ? [] : [[was!, is as string | null] as const];
  });
  const table = { source, versions: next ? versions : versions.slice(-MAX_VERSIONS) };
  return {
    history: { tables: [...tables.filter((each) => each.source !== source), table] },
    isLatest: previous !== undefined && next === undefined,
    effects,
    doubts: [...(into?.doubts ?? []), ...(onward?.doubts ?? [])],
  };
}

function compare(
  older: SourceSchema,
  newer: SourceSchema,
  known: ColumnFates,
): { fates: ColumnFates; doubts: ColumnFates } {
  const isOrdered = POSTGRES_POSITION.test(newer.at) || POSTGRES_POSITION.test(older.at);
  const typeIn = ({ names, types }: SourceSchema, name: string): string => types[names.indexOf(name)]!;
  const kept = keptColumns(older, newer, isOrdered);
  const fates = new Map<string, string | null>();
  const gone = older.names.filter((name) => !kept.includes(name));
  const isFree = (name: string): boolean =>
    newer.names.includes(name) && !kept.includes(name) && ![...fates.values()].includes(name);
  const isOpen = (name: string): boolean => !fates.has(name);
  for (const [name, fate] of known)
    if (gone.includes(name) && isOpen(name) && (fate === null || isFree(fate))) fates.set(name, fate);

  // A column before one that was there already cannot have been added, so it is the one that had its place.
  const oldColumns = Math.max(newer.oldColumns, newer.names.indexOf(kept.at(-1)!) + 1);
  for (let gap = 0; isOrdered && gap <= kept.length; gap++) {
    const between = ({ names }: SourceSchema): string[] =>
      names.slice(
        names.indexOf(kept[gap - 1]!) + 1,
        gap < kept.length ? names.indexOf(kept[gap]!) : undefined,
      );
    const left = between(older);
    const came = between(newer).filter((name) => newer.names.indexOf(name) < oldColumns);
    if (left.length !== came.length || !left.every(isOpen) || !came.every(isFree)) continue;
    if (left.every((name, index) => typeIn(older, name) === typeIn(newer, came[index]!)))
      for (const [index, name] of left.entries()) fates.set(name, came[index]!);
  }

  const free = newer.names.filter(isFree);
  const open = gone.filter(isOpen);
  if (free.length === 0) for (const name of open) fates.set(name, null);
  const doubts = gone.filter(isOpen).map((name) => {
    const others = free.filter((each) => each !== name);
    const likeliest = others.find((each) => typeIn(newer, each) === typeIn(older, name)) ?? others[0];
    if (likeliest !== undefined) free.splice(free.indexOf(likeliest), 1);
    return [name, likeliest ?? null] as const;
  });
  return {
    fates: [...fates].filter(([name, fate]) => name !== fate),
    // One that has only moved, or got another type, is renamed to itself.
    doubts: doubts.map(([name, fate]) => [name, fate ?? (free.includes(name) ? name : null)]),
  };
}

/** The names that stand for the same column in both, in the newer one's order. */
function keptColumns(older: SourceSchema, newer: SourceSchema, isOrdered: boolean): string[] {
  const goneTypes = older.types.filter((_, index) => !newer.names.includes(older.names[index]!));
  const kept: string[] = [];
  let [lastOld, lastNew] = [-1, -1];
  for (const [index, name] of newer.names.entries()) {
    const was = older.names.indexOf(name);
    const type = newer.types[index]!;
    // With the type of a column that is gone, it may be that column under this name.
    if (was < 0 || (type !== older.types[was] && goneTypes.includes(type))) continue;
    // In Postgres no column moves, and no more can come between two than were there.
    if (isOrdered && index - lastNew > was - lastOld) continue;
    kept.push(name);
    [lastOld, lastNew] = [was, index];
  }
  return kept;
}

// Reads a replica's older events as if their table had always had today's columns.

/** How the events of one version are read. */
interface Translation {
  /** Null for a column that has been dropped. */
  readonly names: ReadonlyMap<string, string | null>;
  readonly schema: MessageSchema;
}

interface Reader {
  readonly source: string;
  readonly versions: SourceHistory['tables'][number]['versions'];
  /** By version. */
  readonly fits: readonly boolean[];
  readonly translations: readonly (Translation | undefined)[];
}

function columnsOf({ fields }: MessageSchema): Pick<SourceSchema, 'names' | 'types'> {
  return { names: fields.map(({ name }) => name), types: fields.map(({ type }) => formatColumnType(type)) };
}

export class SourceVersions {
  private readonly readers = new WeakMap<MessageSchema, Reader>();

  constructor(private readonly history: SourceHistory) {}

  /** Undefined if the history lacks the event's columns. */
  updated(event: ChangeEvent): ChangeEvent | undefined {
    if (!event.schema || !event.row) return event;
    const { versions, fits, translations } = this.readerFor(event.source, event.schema);
    const version = versionOf(versions, event.stamp, fits);
    const translation = translations[version];
    if (!translation) return version < 0 ? undefined : event;
    const { names, schema } = translation;
    const unavailable = [...names].flatMap(([was, is]) =>
      is !== null && event.unavailable.includes(was.toLowerCase()) ? is.toLowerCase() : [],
    );
    const before = event.before && withMemberNames(event.before, names);
    return { ...event, schema, unavailable, before, row: withMemberNames(event.row, names) };
  }

  private readerFor(source: string, schema: MessageSchema): Reader {
    const known = this.readers.get(schema);
    if (known?.source === source) return known;
    const versions = this.history.tables.find((each) => each.source === source)?.versions ?? [];
    const own = columnsOf(schema);
    const fits = versions.map((version) => isSameSchema(version, own));
    const written = own.names;
    const translations = fits.map((isFitting, index) => {
      if (!isFitting) return undefined;
      const names = new Map(written.map((name) => [name, newestName(versions.slice(index), name)]));
      if (written.every((name) => names.get(name) === name)) return undefined;
      const fields = schema.fields.flatMap((field) => {
        const name = names.get(field.name)!;
        return name === null ? [] : { ...field, name };
      });
      return { names, schema: { ...schema, fields } };
    });
    const reader = { source, versions, fits, translations };
    this.readers.set(schema, reader);
    return reader;
  }
}

/** For the first event of its partition that has these columns. */
export function sourceSchemaOf({ schema, stamp, op, unavailable }: ChangeEvent): SourceSchema {
  const { names, types } = columnsOf(schema!);
  // An update leaves out only a value that the row had before, and no event since the change has given it one.
  const lastUnchanged =
    op === 'u' ? names.findLastIndex((name) => unavailable.includes(name.toLowerCase())) : -1;
  return { at: stamp, names, types, oldColumns: lastUnchanged + 1 };
}

/** The names that a column has had, other than those which a column has now. */
export function formerNames({ tables }: SourceHistory, name: string): string[] {
  const names = tables.flatMap(({ versions }) =>
    versions.flatMap(({ fates }, index) =>
      fates
        .map(([was]) => was)
        .filter(
          (was) => newestName(versions.slice(index), was) === name && !versions.at(-1)!.names.includes(was),
        ),
    ),
  );
  return [...new Set(names)];
}
