/** The top-level fields that a pipeline reads, and which of them each column of a file stands for. */
import {
  type ColumnType,
  type Field,
  type FieldPath,
  formatFieldPath,
  isSameName,
  sourceNames,
  withSourceNames,
} from '@weir/columns';
import { isTemporal } from '@weir/expressions';
import { droppedFields } from '@weir/maintenance';
import { messageInputs, type RowPlan } from '@weir/rows';
import { unreadable } from '../sources/file-system.ts';

interface WantedField {
  /** As a message names it, the best first. */
  readonly names: readonly string[];
  readonly types: ColumnType[];
  readonly inferred?: Field | undefined;
}

export interface FileColumn {
  /** The message field that its values are given as. */
  readonly key: string;
  /** The types that it is read as. None if it is an unknown field. */
  readonly types: readonly ColumnType[];
  /** The column that it fills, if Weir chose that column's type. */
  readonly inferred?: Field | undefined;
  /** Set if the table is to get a column for it. */
  readonly newField?: ((type: ColumnType) => Field) | undefined;
}

const NESTED: ColumnType = { kind: 'struct', fields: [] };
const MAX_NAMES_SHOWN = 8;

/** Without the characters that Delta refuses in a column's name. */
function usable(heading: string): string {
  return heading
    .split(/[\s,;{}()=\p{Cc}]+/u)
    .filter(Boolean)
    .join('_');
}

/** `Order ID`, `order_id` and `orderId` are one name. `Price (€)` and `Price ($)` are two, as are `1.5` and `15`. */
function simplified(name: string): string {
  const parts =
    name
      .normalize('NFKC')
      .toLowerCase()
      .match(/[\p{L}\p{M}\p{S}%#]|\p{N}+/gu) ?? [];
  return parts.join(' ');
}

function withoutSymbols(name: string): string {
  return simplified(name).replace(/[\s\p{S}%#]/gu, '');
}

/** The ways in which a heading may name a field, the surest first: what both must come to, and what else must hold. */
const LIKENESSES: readonly {
  form(name: string): string;
  holds?(heading: string, field: WantedField): boolean;
}[] = [
  { form: (name) => name },
  { form: (name) => name.toLowerCase() },
  { form: (name) => usable(name).toLowerCase() },
  { form: simplified },
  {
    // A config that says `price` means the file's `Price (€)`.
    form: withoutSymbols,
    holds: (heading, { names, inferred }) =>
      !inferred && [heading, names[0]!].some((name) => !/[\p{S}%#]/u.test(name)),
  },
];

export class Wanted {
  private readonly fields: WantedField[];
  private readonly inputs: { readonly path: FieldPath; readonly type: ColumnType }[];
  private readonly known: ReadonlySet<string>;

  constructor(private readonly plan: RowPlan) {
    // What is split has other fields than its rows, so a file's columns are then passed on as they are.
    const isSplit = plan.reshaping?.splitBy !== undefined;
    const inferred = isSplit ? [] : plan.fields.filter(({ decoding }) => decoding?.isExact);
    const byName = new Map<string, WantedField>();
    this.fields = inferred.map((field) => ({
      names: sourceNames(field),
      types: [field.type],
      inferred: field,
    }));
    this.inputs = inferred.map((field) => ({ path: [sourceNames(field)[0]!], type: field.type }));
    const taken = new Set(
      inferred.flatMap((field) => [field.name, ...sourceNames(field)]).map((name) => name.toLowerCase()),
    );
    for (const { path, type } of isSplit ? [] : messageInputs(plan)) {
      const [name] = path;
      if (name === undefined || taken.has(name.toLowerCase())) continue;
      const field = byName.get(name.toLowerCase()) ?? { names: [name], types: [] };
      field.types.push(path.length > 1 ? NESTED : type);
      byName.set(name.toLowerCase(), field);
      this.inputs.push({ path, type });
    }
    this.fields.unshift(...byName.values());
    this.known = new Set(
      this.fields.flatMap(({ names }) => names.map((name) => withoutSymbols(name) || name)),
    );
  }

  get names(): string[] {
    return this.fields.map(({ names }) => names[0]!);
  }

  get rejectsUnknown(): boolean {
    return this.plan.unknownFields === 'reject';
  }

  /** Then a record's fields lie deeper than its top level. */
  get areChangeEvents(): boolean {
    return this.plan.encodings.areChangeEvents;
  }

  /** The fields, nested ones too, that are read as nothing but dates or times. */
  get dateFields(): { path: FieldPath; isInferred: boolean }[] {
    const leavesOf = (path: FieldPath, outer: ColumnType): { path: FieldPath; type: ColumnType }[] => {
      if (outer.kind === 'array') return leavesOf(path, outer.element);
      if (outer.kind !== 'struct') return [{ path, type: outer }];
      return outer.fields.flatMap((field) => leavesOf([...path, sourceNames(field)[0]!], field.type));
    };
    const leaves = this.inputs.flatMap(({ path, type }) => leavesOf(path, type));
    const others = new Set(
      leaves.flatMap(({ path, type }) => (isTemporal(type) ? [] : formatFieldPath(path).toLowerCase())),
    );
    return leaves
      .filter(({ path }) => !others.has(formatFieldPath(path).toLowerCase()))
      .map(({ path }) => ({ path, isInferred: this.inferred(path[0]!) !== undefined }));
  }

  /** The first few names, for a message. */
  get summary(): string {
    const { names } = this;
    return names.slice(0, MAX_NAMES_SHOWN).join(', ') + (names.length > MAX_NAMES_SHOWN ? ', ...' : '');
  }

  /** Whether a JSON record with just these members would fill nothing. */
  ignoresAll(members: readonly string[]): boolean {
    if (this.fields.length === 0 || this.areChangeEvents) return false;
    const given = new Set(members.map((member) => member.toLowerCase()));
    return !this.fields.some(({ names }) => names.some((name) => given.has(name.toLowerCase())));
  }

  /** Whether a cell looks like the name of a field, so that its row may be the header. */
  resembles(cell: string): boolean {
    return this.known.has(withoutSymbols(cell) || cell);
  }

  columnsFor(written: readonly string[], fileName: string): FileColumn[] {
    const headings = written.map((heading, index) => heading || `_c${index}`);
    const clash = (first: number, second: number, name: string): Error =>
      unreadable(
        fileName,
        `its columns ${first + 1} and ${second + 1} both have the name ${name}`,
        'Rename one of them.',
      );
    const matches = this.match(headings, clash);
    const names = new Set(this.plan.fields.map(({ name }) => name.toLowerCase()));
    const columns = headings.map((heading, index): FileColumn => {
      const {
        names: keys = [this.droppedName(heading) ?? heading],
        types = [],
        inferred,
      } = matches[index] ?? {};
      const key = keys[0]!;
      const base = usable(key) || `_c${index}`;
      if (inferred || !written[index] || !this.getsColumn(base, matches[index]))
        return { key, types, inferred };
      let name = base;
      for (let copy = 2; names.has(name.toLowerCase()); copy++) name = `${base}_${copy}`;
      names.add(name.toLowerCase());
      return { key, types, newField: (type) => withSourceNames({ name, type, nullable: true }, [key]) };
    });
    // Keys that differ only by case are told apart only where each has an inferred column.
    const positions = new Map<string, number>();
    for (const [index, column] of columns.entries()) {
      const earlier = positions.get(column.key.toLowerCase()) ?? index;
      const pair = [columns[earlier]!, column];
      const areApart = pair[0]!.key !== column.key && pair.every((each) => each.inferred ?? each.newField);
      if (earlier !== index && !areApart) throw clash(earlier, index, pair[0]!.key);
      positions.set(column.key.toLowerCase(), index);
    }
    return columns;
  }

  /** A heading and a field are paired only if neither has another partner that is as likely. */
  private match(
    headings: readonly string[],
    clash: (first: number, second: number, name: string) => Error,
  ): (WantedField | undefined)[] {
    const matches: (WantedField | undefined)[] = headings.map(() => undefined);
    const free = new Set(this.fields);
    for (const { form, holds } of LIKENESSES) {
      if (!matches.includes(undefined)) break;
      const byForm = new Map<string, WantedField[]>();
      for (const field of free) {
        for (const each of new Set(field.names.map(form)))
          byForm.set(each, [...(byForm.get(each) ?? []), field]);
      }
      const suitors = new Map<WantedField, number[]>();
      for (const [index, heading] of headings.entries()) {
        if (matches[index] || form(heading) === '') continue;
        const [field, rival] = (byForm.get(form(heading)) ?? []).filter(
          (each) => holds?.(heading, each) ?? true,
        );
        if (field && !rival) suitors.set(field, [...(suitors.get(field) ?? []), index]);
      }
      for (const [field, [first, second]] of suitors) {
        if (second !== undefined && !field.inferred) throw clash(first!, second, field.names[0]!);
        if (second === undefined) matches[first!] = field;
        free.delete(field);
      }
    }
    return matches;
  }

  get hasSecrets(): boolean {
    return this.plan.reshaping?.drop !== undefined;
  }

  /** `drop: [email_address]` also means a file's `E-mail Address`. */
  private droppedName(heading: string): string | undefined {
    return this.plan.reshaping?.drop?.value.find(
      (path) => withoutSymbols(path) === (withoutSymbols(heading) || heading),
    );
  }

  private inferred(key: string): Field | undefined {
    return this.fields.find(({ names }) => names[0] === key)?.inferred;
  }

  /** Whether the table is to grow. A field that a column merely renames, or computes, needs no other. */
  private getsColumn(name: string, match: WantedField | undefined): boolean {
    const { unknownFields, fields, declared } = this.plan;
    const isNamed = (other: string | undefined): boolean => isSameName(name, other);
    return (
      unknownFields === 'add' &&
      this.plan.reshaping?.splitBy === undefined &&
      !/^_(kafka_|change_type$|commit_)/i.test(name) &&
      !droppedFields(this.plan.table).some((path) => path.length === 1 && isNamed(usable(path[0]!))) &&
      !fields.some((field) => isNamed(field.name) && (match || !field.decoding?.isExact)) &&
      !declared.some(({ type, from }) => type.kind !== 'date' && isNamed(from?.text.replaceAll('`', '')))
    );
  }
}
