/** Finds the elements of an array in a JSON message, through any arrays on the way to it. */
import { type Field, innermostType, type RowFault, sourceNames } from '@weir/columns';
import { foldCase } from '../field-matching.ts';
import { CLOSE_BRACKET, OPEN_BRACE, OPEN_BRACKET } from '../json/characters.ts';
import { JsonSource } from '../json/source.ts';
import { loadDocument, membersAt } from '../json/walk.ts';
import { toRowFault } from '../record-decoder.ts';

export interface Element {
  /** Undefined if the fault is the whole message's. */
  readonly index: number | undefined;
  /** The value after each step of the path, from none to all. In an array, that is the element on the way. */
  readonly levels: readonly Uint8Array[];
  /** Set where the path does not go on from the last of `levels`. */
  readonly fault?: RowFault;
}

/** Walks one message at a time. */
export class Exploder {
  private readonly source = new JsonSource();

  constructor(private readonly path: readonly string[]) {}

  /** The levels are views of `json`. An array that is null or empty has no elements. */
  *elementsOf(json: Uint8Array): Generator<Element> {
    const { source, path } = this;
    const root = loadDocument(source, json);
    if (typeof root !== 'number') return yield { index: undefined, levels: [], fault: root };
    const faultAt = (depth: number, code: 'type_mismatch' | 'missing_value', problem: string): RowFault =>
      toRowFault({ code, problem: `${problem}, so it cannot be exploded`, path: path.slice(0, depth) });
    let count = 0;
    let missing: RowFault | undefined;

    function* walk(start: number, outer: readonly Uint8Array[], isInArray: boolean): Generator<Element> {
      const depth = outer.length;
      const isArray = source.bytes[start] === OPEN_BRACKET;
      if (depth > 0 && source.isNull(start)) return;
      for (let at = isArray ? source.skipSpace(start + 1) : start; source.bytes[at] !== CLOSE_BRACKET; ) {
        const end = source.skipValue(at, 0);
        const levels = [...outer, json.subarray(at, end)];
        const isLast = depth === path.length;
        if (isLast && isArray) yield { index: count++, levels };
        else if (isLast || source.bytes[at] !== OPEN_BRACE) {
          const fault = faultAt(
            depth,
            'type_mismatch',
            isLast ? 'is not an array' : 'holds what is not an object',
          );
          yield { index: isArray || isInArray ? count++ : undefined, levels, fault };
        } else {
          const members = membersAt(source, at);
          const member =
            members.find(({ name }) => name === path[depth]) ??
            members.find(({ name }) => foldCase(name) === foldCase(path[depth]!));
          if (member) yield* walk(member.valueStart, levels, isArray || isInArray);
          else missing ??= faultAt(depth + 1, 'missing_value', 'is missing');
        }
        if (!isArray) return;
        at = source.skipSeparator(end, CLOSE_BRACKET);
      }
    }

    yield* walk(root, [], false);
    // Protobuf's JSON leaves out empty arrays, but a misspelt path must not pass for a topic of empty messages.
    if (count === 0 && missing) yield { index: undefined, levels: [], fault: missing };
  }
}

/** The fields of the elements, among those of a message's schema. */
export function fieldsOfElements(fields: readonly Field[], path: readonly string[]): readonly Field[] {
  return path.reduce((outer, step) => {
    const field =
      outer.find((each) => sourceNames(each)[0] === step) ??
      outer.find((each) => foldCase(sourceNames(each)[0]!) === foldCase(step));
    const inner = field && innermostType(field.type);
    return inner?.kind === 'struct' ? inner.fields : [];
  }, fields);
}
