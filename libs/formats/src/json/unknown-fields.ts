import { type BytesBuilder, decodeUtf8 } from '@weir/columns';
import { type Claims, claimsOfElement, claimsOfField, foldCase, isTakenWhole } from '../claims.ts';
import { CLOSE_BRACE, COMMA, OPEN_BRACE, OPEN_BRACKET } from './characters.ts';
import type { JsonSource } from './source.ts';
import { elementsAt, membersAt } from './walk.ts';

interface Leftover {
  readonly json: string;
  /** Of the first unknown field. */
  readonly path: (string | number)[];
}

/** What the readers passed over in one message. */
export class UnknownFields {
  found = false;
  /** Top-level fields can be copied as they lie. Deeper ones need a second walk through the message. */
  private needsWalk = false;
  private readonly spans: number[] = [];
  private spanCount = 0;

  constructor(
    private readonly source: JsonSource,
    private readonly claims: Claims,
  ) {}

  reset(): void {
    this.found = this.needsWalk = false;
    this.spanCount = 0;
  }

  /** Notes a member, from its key to the end of its value, of an object at `depth`. */
  note(start: number, end: number, depth: number): void {
    this.found = true;
    // Members come in order, unless several inputs read the whole message.
    if (depth > 0 || (this.spanCount > 0 && start < this.spans[this.spanCount - 1]!)) this.needsWalk = true;
    this.spans[this.spanCount++] = start;
    this.spans[this.spanCount++] = end;
  }

  firstPath(messageStart: number): Leftover['path'] | undefined {
    return this.leftoverAt(messageStart, this.claims)?.path;
  }

  /** Appends the unknown fields as JSON text, nested as in the message, or null. */
  appendTo(builder: BytesBuilder, messageStart: number): void {
    if (!this.found) builder.appendNull();
    else if (this.needsWalk) builder.appendValue(this.leftoverAt(messageStart, this.claims)?.json ?? null);
    else this.appendSpans(builder);
  }

  private appendSpans(builder: BytesBuilder): void {
    const { spans, source } = this;
    builder.reserve(source.length + 4);
    const { bytes, view } = builder;
    let length = builder.contentLength;
    for (let i = 0; i < this.spanCount; i += 2) {
      bytes[length++] = i === 0 ? OPEN_BRACE : COMMA;
      const start = spans[i]!;
      const size = spans[i + 1]! - start;
      for (let at = 0; at < size; at += 4)
        view.setInt32(length + at, source.view.getInt32(start + at, true), true);
      length += size;
    }
    bytes[length++] = CLOSE_BRACE;
    builder.endRow(length);
  }

  private leftoverAt(at: number, claims: Claims): Leftover | undefined {
    const first = this.source.bytes[at];
    if ((first !== OPEN_BRACE && first !== OPEN_BRACKET) || isTakenWhole(claims)) return undefined;
    return first === OPEN_BRACE ? this.leftoverOfObject(at, claims) : this.leftoverOfArray(at, claims);
  }

  private leftoverOfObject(start: number, claims: Claims): Leftover | undefined {
    const { source } = this;
    const isMap = claims.some((type) => type.kind === 'map');
    const leftovers = new Map<string, Leftover>();
    for (const { name, keyStart, valueStart, valueEnd } of membersAt(source, start)) {
      const own = claimsOfField(claims, name);
      if (own.length === 0) {
        leftovers.set(name, { json: decodeUtf8(source.bytes, keyStart, valueEnd), path: [name] });
        continue;
      }
      // A repeated field replaces the earlier one, and what was unknown inside it.
      const identity = isMap ? name : foldCase(name);
      const inner = this.leftoverAt(valueStart, own);
      if (!inner) leftovers.delete(identity);
      else
        leftovers.set(identity, {
          json: `${JSON.stringify(name)}:${inner.json}`,
          path: [name, ...inner.path],
        });
    }
    const all = [...leftovers.values()];
    return all[0] && { json: `{${all.map(({ json }) => json).join(',')}}`, path: all[0].path };
  }

  /** Elements with nothing unknown become null, so that the others keep their positions. */
  private leftoverOfArray(start: number, claims: Claims): Leftover | undefined {
    const own = claimsOfElement(claims);
    const all = elementsAt(this.source, start).map((at) => this.leftoverAt(at, own));
    const index = all.findIndex((leftover) => leftover !== undefined);
    if (index < 0) return undefined;
    return {
      json: `[${all.map((item) => item?.json ?? 'null').join(',')}]`,
      path: [index, ...all[index]!.path],
    };
  }
}
