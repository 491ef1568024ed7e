import type { StructBuilder } from '@weir/columns';
import { needMemory, OBJECT_BYTES } from '@weir/runtime';
import { claimsOfField, type Named, NameIndex } from '../field-matching.ts';
import type { Fault } from '../record-decoder.ts';
import { CLOSE_BRACE, COMMA, OPEN_BRACE, QUOTE } from './characters.ts';
import { KeyTable } from './keys.ts';
import { FAILED, type JsonSource } from './source.ts';
import {
  ColumnReader,
  type Place,
  refuseValue,
  ScalarReader,
  StringReader,
  type ValueReader,
} from './value-readers.ts';

export interface NamedReader extends Named {
  readonly reader: ValueReader;
}

interface Slot extends NamedReader {
  /** The reader again, if it is of a common class: a call that sees one class is much cheaper. */
  readonly string: StringReader | undefined;
  readonly scalar: ScalarReader | undefined;
  /** The number of the last object that had this field, and the key that it had. */
  seenIn: number;
  seenAs: Meaning | undefined;
  /** Why that object's value does not fit. It is held back, since the key may come again. */
  fault: Fault | undefined;
}

/** What a key stands for. With no slot, its value is only checked. */
interface Meaning {
  readonly name: string;
  readonly slot: Slot | undefined;
  readonly rank: number;
  readonly isUnknown: boolean;
  readonly isOtherName: boolean;
  /** For a key that fills several slots. */
  readonly next: Meaning | undefined;
}

function slotOf({ name, decoding, reader }: NamedReader): Slot {
  const string = reader instanceof StringReader ? reader : undefined;
  const scalar = reader instanceof ScalarReader ? reader : undefined;
  return { name, decoding, reader, string, scalar, seenIn: 0, seenAs: undefined, fault: undefined };
}

function meaningOf(name: string, slots: NameIndex<Slot>, { claims }: Place): Meaning {
  let next: Meaning | undefined;
  for (const { named: slot, rank } of slots.matches(name)) {
    const isOtherName = rank > 0 && slot.decoding?.names !== undefined;
    next = { name, slot, rank, isUnknown: false, isOtherName, next };
  }
  const isUnknown = claimsOfField(claims, name).length === 0;
  return next ?? { name, slot: undefined, rank: 0, isUnknown, isOtherName: false, next };
}

/** Hands an object's members to their readers, so that each reader gains exactly one row. */
class MemberDispatcher {
  private readonly source: JsonSource;
  private readonly slots: readonly Slot[];
  private readonly keys: KeyTable<Meaning>;
  private objectNumber = 0;
  /** Of the object being read. A null for one of these must take back its earlier value. */
  private readonly unknownNames = new Set<string>();

  constructor(
    fields: readonly NamedReader[],
    private readonly place: Place,
  ) {
    this.source = place.source;
    this.slots = fields.map(slotOf);
    const index = new NameIndex(this.slots);
    this.keys = new KeyTable(place.source, fields.length, (name) => meaningOf(name, index, place));
  }

  /** `row` is how many rows the readers hold before this object. */
  read(start: number, row: number): number {
    const { source, keys } = this;
    const { bytes, view } = source;
    const { depth, unknown } = this.place;
    // Wraps while it is still a small integer to the JavaScript engine.
    const objectNumber = (this.objectNumber % 0x3fffffff) + 1;
    this.objectNumber = objectNumber;
    if (this.unknownNames.size > 0) this.unknownNames.clear();
    let filled = 0;
    let hasFault = false;
    let previous = keys.opening;
    let at = source.skipSpace(start + 1);
    while (bytes[at] !== CLOSE_BRACE) {
      const key = previous.next?.isAt(view, at) ? previous.next : keys.lookUp(previous, at);
      if (key === undefined) return FAILED;
      previous = key;
      const valueStart = at + key.length;

      let end = FAILED;
      for (let meaning: Meaning | undefined = key.meaning; meaning !== undefined; meaning = meaning.next) {
        const own = meaning.slot;
        if (own === undefined || (own.seenIn === objectNumber && !this.replaces(meaning, own, row))) {
          end = this.passOver(meaning, at, valueStart);
        } else {
          if (own.seenIn !== objectNumber) filled++;
          own.seenIn = objectNumber;
          own.seenAs = meaning;
          own.fault = undefined;
          if (own.string !== undefined) end = own.string.read(valueStart);
          else if (own.scalar !== undefined) end = own.scalar.read(valueStart);
          else {
            unknown.enterMember(depth, at);
            if (meaning.isOtherName) unknown.noteOtherName();
            end = own.reader.read(valueStart);
          }
          if (end === FAILED) {
            hasFault = true;
            end = this.holdFault(own, valueStart);
          }
        }
        if (end === FAILED) return source.failInside(own?.name ?? meaning.name);
      }
      at =
        bytes[end] === COMMA && bytes[end + 1] === QUOTE ? end + 1 : source.skipSeparator(end, CLOSE_BRACE);
      if (at === FAILED) return FAILED;
    }
    return (filled === this.slots.length && !hasFault) || this.settle(objectNumber) ? at + 1 : FAILED;
  }

  readMissing(): boolean {
    return this.settle(-1);
  }

  truncate(length: number): void {
    for (const { reader } of this.slots) reader.truncate(length);
  }

  /** Whether a key takes the place of one that has already filled its slot. If so, empties the slot. */
  private replaces({ name, rank }: Meaning, own: Slot, row: number): boolean {
    const { unknown } = this.place;
    if (name === own.seenAs!.name) unknown.noteRepeatedKey();
    else {
      unknown.noteTwin();
      if (rank >= own.seenAs!.rank) return false;
    }
    own.reader.truncate(row);
    return true;
  }

  private passOver({ name, isUnknown }: Meaning, keyStart: number, valueStart: number): number {
    const { depth, unknown } = this.place;
    const end = this.source.skipValue(valueStart, depth + 1);
    if (!isUnknown || end === FAILED) return end;
    needMemory(2 * OBJECT_BYTES);
    if (this.unknownNames.has(name)) unknown.noteRepeatedKey();
    else this.unknownNames.add(name);
    unknown.note(keyStart, valueStart, end, depth);
    return end;
  }

  /** Returns the value's end, or `FAILED` if it is not even JSON. */
  private holdFault(own: Slot, valueStart: number): number {
    const { fault } = this.source;
    if (fault.code === 'invalid_json' || fault.code === 'invalid_utf8') return FAILED;
    own.fault = fault;
    return this.source.skipValue(valueStart, this.place.depth + 1);
  }

  /** Gives absent fields their nulls, and raises a fault that was held back. */
  private settle(objectNumber: number): boolean {
    for (const own of this.slots) {
      if (own.seenIn !== objectNumber) {
        own.seenIn = 0;
        if (own.reader.readMissing()) continue;
      } else if (own.fault === undefined) continue;
      else this.source.failWith(own.fault);
      this.source.failInside(own.name);
      return false;
    }
    return true;
  }
}

export class StructReader extends ColumnReader<StructBuilder> {
  private readonly members: MemberDispatcher;

  constructor(builder: StructBuilder, place: Place, fields: readonly NamedReader[]) {
    super(builder, place);
    this.members = new MemberDispatcher(fields, place);
  }

  read(at: number): number {
    if (this.source.bytes[at] !== OPEN_BRACE) return this.readOther(at);
    const end = this.members.read(at, this.builder.length);
    this.builder.endRow();
    return end;
  }
}

/** An object that inputs' paths lead through, the message itself among them. It has no column of its own. */
export class PathReader implements ValueReader {
  private readonly members: MemberDispatcher;
  /** If another input takes this place as something else, a value that is no object just has no fields. */
  private readonly mustBeObject: boolean;
  private rows = 0;

  constructor(
    private readonly place: Place,
    fields: readonly NamedReader[],
  ) {
    this.members = new MemberDispatcher(fields, place);
    this.mustBeObject = place.depth === 0 || place.claims.every((type) => type.kind === 'struct');
  }

  read(at: number): number {
    const { source, depth, nullable } = this.place;
    if (source.bytes[at] === OPEN_BRACE) return this.members.read(at, this.rows++);
    if (this.mustBeObject && !(nullable && source.isNull(at))) {
      return refuseValue(source, at, depth, { kind: 'struct', fields: [] });
    }
    return this.readMissing() ? source.skipValue(at, depth) : FAILED;
  }

  readMissing(): boolean {
    this.rows++;
    return this.members.readMissing();
  }

  truncate(length: number): void {
    this.rows = length;
    this.members.truncate(length);
  }
}
