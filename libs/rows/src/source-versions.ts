/** Reads a replica's older events as if their table had always had today's columns. */
import { formatColumnType } from '@weir/columns';
import { type ChangeEvent, type MessageSchema, withMemberNames } from '@weir/formats';
import { newestName, type SourceHistory, type SourceSchema } from '@weir/maintenance';
import { isSameSchema, versionOf } from './source-changes.ts';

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
  return {
    at: stamp,
    names,
    types,
    oldColumns: lastUnchanged + 1,
  };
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
