import type { ColumnType } from '@weir/columns';
import { messageInputs, type RowPlan } from '@weir/pipeline';
import { unreadable } from '../sources/file-system.ts';

/** `Order ID`, `order_id` and `orderId` are one name. */
function simplified(name: string): string {
  return name
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[^\p{L}\p{M}\p{N}]/gu, '');
}

interface WantedField {
  readonly name: string;
  readonly types: ColumnType[];
}

const NESTED: ColumnType = { kind: 'struct', fields: [] };
const MAX_NAMES_SHOWN = 8;

/** The top-level fields that a pipeline reads, for matching a file's column names to them. */
export class Wanted {
  private readonly exact = new Map<string, WantedField>();
  private readonly loose = new Map<string, WantedField>();

  constructor(private readonly plan: RowPlan) {
    for (const { path, type } of messageInputs(plan)) {
      const [name] = path;
      if (name === undefined) continue;
      const field = this.exact.get(name.toLowerCase()) ?? { name, types: [] };
      field.types.push(path.length > 1 ? NESTED : type);
      this.exact.set(name.toLowerCase(), field);
      if (simplified(name) !== '') this.loose.set(simplified(name), field);
    }
  }

  get names(): string[] {
    return [...this.exact.values()].map(({ name }) => name);
  }

  /** The first few names, for a message. */
  get summary(): string {
    const { names } = this;
    return names.slice(0, MAX_NAMES_SHOWN).join(', ') + (names.length > MAX_NAMES_SHOWN ? ', ...' : '');
  }

  /** Whether a JSON record with just these members would fill nothing. A change event's fields lie deeper. */
  ignoresAll(members: readonly string[]): boolean {
    if (this.exact.size === 0 || this.plan.encodings.areChangeEvents) return false;
    return !members.some((member) => this.exact.has(member.toLowerCase()));
  }

  /** The types that it is read as. None if it is an unknown field. */
  typesOf(name: string): readonly ColumnType[] {
    return (this.exact.get(name.toLowerCase()) ?? this.loose.get(simplified(name)))?.types ?? [];
  }

  /** The field that each of a file's columns stands for. An exact name beats one that is only similar. */
  namesFor(headings: readonly string[], fileName: string): string[] {
    const present = new Set(headings.map((heading) => heading.toLowerCase()));
    const names = headings.map((heading, index) => {
      const exact = this.exact.get(heading.toLowerCase());
      const similar = this.loose.get(simplified(heading));
      if (exact) return exact.name;
      if (similar && !present.has(similar.name.toLowerCase())) return similar.name;
      // Delta refuses these characters in a column's name.
      const usable = heading
        .split(/[\s,;{}()=\p{Cc}]+/u)
        .filter(Boolean)
        .join('_');
      return (this.plan.unknownFields === 'add' ? usable : heading) || `_c${index}`;
    });
    const positions = new Map<string, number>();
    for (const [index, name] of names.entries()) {
      const earlier = positions.get(name.toLowerCase());
      if (earlier !== undefined) {
        const problem = `its columns ${earlier + 1} and ${index + 1} both have the name ${name}`;
        throw unreadable(fileName, problem, 'Rename one of them.');
      }
      positions.set(name.toLowerCase(), index);
    }
    return names;
  }

  /** Whether the table lacks it and is to grow. A field that a column merely renames needs no other. */
  getsColumn(name: string): boolean {
    const { unknownFields, fields, declared } = this.plan;
    const isNamed = (other: string | undefined): boolean => other?.toLowerCase() === name.toLowerCase();
    return (
      unknownFields === 'add' &&
      !/^_(kafka_|change_type$|commit_)/i.test(name) &&
      !fields.some((field) => isNamed(field.name)) &&
      !declared.some(({ type, from }) => type.kind !== 'date' && isNamed(from?.text.replaceAll('`', '')))
    );
  }
}
