import { type BytesBuilder, decodeUtf8, type Field } from '@weir/columns';
import { needMemory, OBJECT_BYTES } from '@weir/runtime';
import {
  type Claims,
  claimsOfAnyField,
  claimsOfElement,
  indexOfClaims,
  isTakenWhole,
} from '../field-matching.ts';
import { CLOSE_BRACE, CLOSE_BRACKET, COLON, COMMA, OPEN_BRACE, OPEN_BRACKET } from './characters.ts';
import type { JsonSource } from './source.ts';
import { elementsAt, isVacant, membersAt } from './walk.ts';

const NULL_ELEMENT = Buffer.from('null,');
/** A step is a key's position, which is never 0, or the complement of an element's index. */
const MAP_STEP = 0;

/**
 * Writes the fields that the readers pass over as JSON, nested as in the message. The readers say which way
 * they have gone, and each field is copied as it is met. Repeated keys, maps, misfits and inputs that overlap
 * can make that copy wrong; the message is then walked again.
 */
export class UnknownFields {
  found = false;
  private needsWalk = false;
  /** For each depth, the step into the value being read. */
  private readonly steps: number[] = [];
  /** The steps to the object that is open in the output. */
  private readonly openSteps: number[] = [];
  private openDepth = 0;
  private lastEnd = 0;
  private outputEnd = 0;
  private readonly leftovers: Leftovers;

  /** With no `output`, fields are only noticed. */
  constructor(
    private readonly source: JsonSource,
    private readonly claims: Claims,
    private readonly output: BytesBuilder | undefined,
    private readonly omitsVacant: boolean,
  ) {
    this.leftovers = new Leftovers(source, omitsVacant);
  }

  reset(): void {
    if (this.needsWalk) this.leftovers.misfits.clear();
    this.found = this.needsWalk = false;
    this.lastEnd = 0;
  }

  enterMember(depth: number, keyStart: number): void {
    this.steps[depth] = keyStart;
  }

  enterElement(depth: number, index: number): void {
    this.steps[depth] = ~index;
  }

  enterMap(depth: number): void {
    this.steps[depth] = MAP_STEP;
  }

  noteRepeatedKey(): void {
    this.needsWalk ||= this.found;
  }

  /** The object has two keys for one column, so one of them may be unknown. */
  noteTwin(): void {
    this.found = this.needsWalk = true;
  }

  /** What is left over inside this member goes under another name than it has. */
  noteOtherName(): void {
    this.needsWalk = true;
  }

  noteMisfit(valueStart: number): void {
    needMemory(OBJECT_BYTES);
    this.leftovers.misfits.add(valueStart);
    this.found = this.needsWalk = true;
  }

  /** Notes a member, from its key to the end of its value, of an object at `depth`. */
  note(start: number, valueStart: number, end: number, depth: number): void {
    if (this.omitsVacant && isVacant(this.source, valueStart)) return;
    if (start < this.lastEnd) this.needsWalk = true;
    for (let level = 0; level < depth; level++) this.needsWalk ||= this.steps[level] === MAP_STEP;
    if (this.output && !this.needsWalk) {
      this.moveTo(depth);
      this.copy(start, end);
    }
    this.found = true;
    this.lastEnd = end;
  }

  /** Appends the message's unknown fields to the output, or null. */
  endRow(messageStart: number): void {
    const output = this.output!;
    if (!this.found) output.appendNull();
    else if (this.needsWalk) output.appendValue(this.leftovers.at(messageStart, this.claims)?.json ?? null);
    else {
      this.closeLevelsFrom(0);
      output.endRow(this.outputEnd);
    }
  }

  /** Whether the message, once it is read, has any. */
  hasAny(messageStart: number): boolean {
    return this.found && (!this.needsWalk || this.firstPath(messageStart) !== undefined);
  }

  firstPath(messageStart: number): (string | number)[] | undefined {
    return this.leftovers.at(messageStart, this.claims)?.path;
  }

  /** Closes and opens objects and arrays until the output stands in the object now being read. */
  private moveTo(depth: number): void {
    const { steps, openSteps } = this;
    let level = 0;
    let nextIndex = 0;
    if (this.found) {
      while (level < depth && level < this.openDepth && openSteps[level] === steps[level]) level++;
      this.closeLevelsFrom(level + 1);
      this.write(COMMA);
      if (level < this.openDepth) nextIndex = ~openSteps[level]! + 1;
    } else {
      // `null` in place of `{}` is the most that the text can grow by.
      this.output!.reserve(2 * this.source.length + 4);
      this.outputEnd = this.output!.contentLength;
      this.write(depth > 0 && steps[0]! < 0 ? OPEN_BRACKET : OPEN_BRACE);
    }
    for (; level < depth; level++, nextIndex = 0) {
      this.writeStep(steps[level]!, nextIndex);
      this.write(level + 1 < depth && steps[level + 1]! < 0 ? OPEN_BRACKET : OPEN_BRACE);
      openSteps[level] = steps[level]!;
    }
    this.openDepth = depth;
  }

  private writeStep(step: number, nextIndex: number): void {
    if (step > 0) {
      this.copy(step, this.source.skipString(step));
      this.write(COLON);
      return;
    }
    for (let index = nextIndex; index < ~step; index++) {
      for (const byte of NULL_ELEMENT) this.write(byte);
    }
  }

  private closeLevelsFrom(outermost: number): void {
    for (let level = this.openDepth; level >= outermost; level--) {
      this.write(level < this.openDepth && this.openSteps[level]! < 0 ? CLOSE_BRACKET : CLOSE_BRACE);
    }
  }

  private write(byte: number): void {
    this.output!.bytes[this.outputEnd++] = byte;
  }

  private copy(start: number, end: number): void {
    const from = this.source.view;
    const to = this.output!.view;
    const shift = this.outputEnd - start;
    for (let at = start; at < end; at += 4) to.setInt32(at + shift, from.getInt32(at, true), true);
    this.outputEnd = end + shift;
  }
}

// Finds what a checked message holds beyond its row, by a walk of its own: slow, but right in every case.

export interface Leftover {
  readonly json: string;
  /** Of the first unknown field. */
  readonly path: (string | number)[];
}

class Leftovers {
  /** Where the values start that did not fit their columns. */
  readonly misfits: Set<number> = new Set();

  constructor(
    private readonly source: JsonSource,
    private readonly omitsVacant: boolean,
  ) {}

  at(start: number, claims: Claims): Leftover | undefined {
    const { source, misfits } = this;
    needMemory(2 * OBJECT_BYTES);
    if (misfits.has(start)) return { json: source.textAt(start), path: [] };
    if (misfits.size === 0 && isTakenWhole(claims)) return undefined;
    if (source.bytes[start] === OPEN_BRACE) return this.ofObject(start, claims);
    return source.bytes[start] === OPEN_BRACKET ? this.ofArray(start, claims) : undefined;
  }

  private ofObject(start: number, claims: Claims): Leftover | undefined {
    const { source } = this;
    // A repeated field replaces the earlier one, and what was unknown inside it.
    const members = new Map(membersAt(source, start).map((member) => [member.name, member]));
    const takers = new Map<string, Field[]>();
    for (const [field, key] of indexOfClaims(claims).choose(members.keys()))
      takers.set(key, [...(takers.get(key) ?? []), field]);
    const ofAny = claimsOfAnyField(claims);
    const all = [...members.values()].flatMap(({ name, keyStart, valueStart, valueEnd }): Leftover | [] => {
      needMemory(2 * OBJECT_BYTES + valueEnd - keyStart);
      const fields = takers.get(name) ?? [];
      if (fields.length + ofAny.length === 0) {
        if (this.omitsVacant && isVacant(source, valueStart)) return [];
        return { json: decodeUtf8(source.bytes, keyStart, valueEnd), path: [name] };
      }
      const inner = this.at(valueStart, [...ofAny, ...fields.map(({ type }) => type)]);
      const key = fields.flatMap(({ decoding }) => decoding?.names ?? [])[0] ?? name;
      return inner ? { json: `${JSON.stringify(key)}:${inner.json}`, path: [name, ...inner.path] } : [];
    });
    return all[0] && { json: `{${all.map(({ json }) => json).join(',')}}`, path: all[0].path };
  }

  /** Elements with nothing left over become null, so that the others keep their positions. */
  private ofArray(start: number, claims: Claims): Leftover | undefined {
    const own = claimsOfElement(claims);
    const all = elementsAt(this.source, start).map((at) => this.at(at, own));
    const index = all.findIndex((leftover) => leftover !== undefined);
    if (index < 0) return undefined;
    while (all.at(-1) === undefined) all.pop();
    return {
      json: `[${all.map((item) => item?.json ?? 'null').join(',')}]`,
      path: [index, ...all[index]!.path],
    };
  }
}
