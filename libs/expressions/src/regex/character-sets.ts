/** Sets of code points, which settle every class of a pattern before the library sees it. */

/** Sorted ranges that do not touch, each with its first and last code point. */
export type CharacterSet = readonly (readonly [first: number, last: number])[];

const MAX_CODE_POINT = 0x10ffff;

export function union(...sets: CharacterSet[]): CharacterSet {
  const merged: [number, number][] = [];
  for (const [first, last] of sets.flat().sort((a, b) => a[0] - b[0])) {
    const previous = merged.at(-1);
    if (previous && first <= previous[1] + 1) previous[1] = Math.max(previous[1], last);
    else merged.push([first, last]);
  }
  return merged;
}

export function complement(set: CharacterSet): CharacterSet {
  const starts = [0, ...set.map(([, last]) => last + 1)];
  return starts
    .map((start, index) => [start, (set[index]?.[0] ?? MAX_CODE_POINT + 1) - 1] as const)
    .filter(([first, last]) => first <= last);
}

/** The index of the last item that starts at or before the code point, or -1. */
export function lastStartingBy(count: number, startOf: (index: number) => number, codePoint: number): number {
  let [low, high] = [0, count];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (startOf(middle) <= codePoint) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

export function has(set: CharacterSet, codePoint: number): boolean {
  const range = set[lastStartingBy(set.length, (index) => set[index]![0], codePoint)];
  return range !== undefined && codePoint <= range[1];
}

/** From characters and ranges, as in `a-z_`. */
export function setOf(listing: string): CharacterSet {
  const ranges = [...listing.matchAll(/(.)(?:-(.))?/gsu)];
  return union(ranges.map(([, first, last]) => [first!.codePointAt(0)!, (last ?? first)!.codePointAt(0)!]));
}

/** Java's `(?i)` knows only the letters of ASCII. */
export function inEitherCase(set: CharacterSet): CharacterSet {
  const letters = Array.from({ length: 26 }, (_, index) => 0x41 + index);
  const present = letters.filter((upper) => has(set, upper) || has(set, upper + 0x20));
  return union(
    set,
    present.flatMap((upper) => [upper, upper + 0x20].map((letter) => [letter, letter] as const)),
  );
}

const categories = new Map<string, CharacterSet>();

/** A general category of Unicode, such as `L` or `Nd`. */
export function category(name: string): CharacterSet {
  let set = categories.get(name);
  if (!set) {
    const member = new RegExp(`\\p{${name}}`, 'u');
    const ranges: [number, number][] = [];
    for (let codePoint = 0; codePoint <= MAX_CODE_POINT; codePoint++) {
      if (!member.test(String.fromCodePoint(codePoint))) continue;
      const previous = ranges.at(-1);
      if (previous?.[1] === codePoint - 1) previous[1] = codePoint;
      else ranges.push([codePoint, codePoint]);
    }
    set = ranges;
    categories.set(name, set);
  }
  return set;
}

/** As a class in RE2's syntax. */
export function formatSet(set: CharacterSet): string {
  if (set.length === 0) return `[^\\x00-\\x{${MAX_CODE_POINT.toString(16)}}]`;
  return `[${set.map(([first, last]) => `\\x{${first.toString(16)}}-\\x{${last.toString(16)}}`).join('')}]`;
}
