import type { StructBuilder } from '@weir/columns';
import { claimsOfField, foldCase } from '../claims.ts';
import type { Fault } from '../faults.ts';
import { CLOSE_BRACE, COMMA, OPEN_BRACE, QUOTE } from './characters.ts';
import { KeyTable } from './keys.ts';
import { StringReader } from './leaf-readers.ts';
import { ScalarReader } from './scalar-reader.ts';
import { FAILED, type JsonSource } from './source.ts';
import { ColumnReader, type Place, refuseValue, type ValueReader } from './value-reader.ts';

export interface NamedReader {
  readonly name: string;
  readonly reader: ValueReader;
}

/** What a key stands for. With no reader, its value is only checked. */
interface Slot {
  readonly name: string;
  readonly reader: ValueReader | undefined;
  /** The reader again, if it is of a common class: a call that sees one class is much cheaper. */
  readonly string: StringReader | undefined;
  readonly scalar: ScalarReader | undefined;
  readonly isUnknown: boolean;
  /** The number of the last object that had this field. */
  seenIn: number;
  /** Why that object's value does not fit. It is held back, since the key may come again. */
  fault: Fault | undefined;
}

function slot(name: string, reader: ValueReader | undefined, isUnknown: boolean): Slot {
  const string = reader instanceof StringReader ? reader : undefined;
  const scalar = reader instanceof ScalarReader ? reader : undefined;
  return { name, reader, string, scalar, isUnknown, seenIn: 0, fault: undefined };
}

/** Hands an object's members to their readers, so that each reader gains exactly one row. */
class MemberDispatcher {
  private readonly source: JsonSource;
  private readonly slots: readonly Slot[];
  private readonly keys: KeyTable<Slot>;
  private objectNumber = 0;

  constructor(
    fields: readonly NamedReader[],
    private readonly place: Place,
  ) {
    this.source = place.source;
    this.slots = fields.map(({ name, reader }) => slot(name, reader, false));
    const byName = new Map(this.slots.map((own) => [foldCase(own.name), own]));
    this.keys = new KeyTable(
      place.source,
      fields.length,
      (name) =>
        byName.get(foldCase(name)) ?? slot(name, undefined, claimsOfField(place.claims, name).length === 0),
    );
  }

  /** `row` is how many rows the readers hold before this object. */
  read(start: number, row: number): number {
    const { source, keys } = this;
    const { bytes, view } = source;
    const { depth, unknown } = this.place;
    // Wraps while it is still a small integer to the JavaScript engine.
    const objectNumber = (this.objectNumber % 0x3fffffff) + 1;
    this.objectNumber = objectNumber;
    let filled = 0;
    let hasFault = false;
    let previous = keys.opening;
    let at = source.skipSpace(start + 1);
    while (bytes[at] !== CLOSE_BRACE) {
      const key = previous.next?.isAt(view, at) ? previous.next : keys.lookUp(previous, at);
      if (key === undefined) return FAILED;
      previous = key;
      const valueStart = at + key.length;

      const own = key.meaning;
      let end: number;
      if (own.reader === undefined) {
        end = this.passOver(own, at, valueStart);
      } else {
        if (own.seenIn === objectNumber) {
          own.reader.truncate(row);
          unknown.noteRepeatedKey();
        } else filled++;
        own.seenIn = objectNumber;
        own.fault = undefined;
        if (own.string !== undefined) end = own.string.read(valueStart);
        else if (own.scalar !== undefined) end = own.scalar.read(valueStart);
        else {
          unknown.enterMember(depth, at);
          end = own.reader.read(valueStart);
        }
        if (end === FAILED) {
          hasFault = true;
          end = this.holdFault(own, valueStart);
        }
      }
      if (end === FAILED) return source.failInside(own.name);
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
    for (const { reader } of this.slots) reader!.truncate(length);
  }

  private passOver(own: Slot, keyStart: number, valueStart: number): number {
    const { depth, unknown } = this.place;
    const end = this.source.skipValue(valueStart, depth + 1);
    if (own.isUnknown && end !== FAILED) unknown.note(keyStart, end, depth);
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
        if (own.reader!.readMissing()) continue;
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
