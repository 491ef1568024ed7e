import { formatSet } from './character-sets.ts';
import { Engine } from './engine.ts';
import { type JavaPattern, type Refuse, readJavaPattern } from './java-pattern.ts';
import { type Subject, Transliteration } from './transliteration.ts';

export interface Match {
  readonly start: number;
  readonly end: number;
  /** Empty for a group that took no part. Valid until the next match. */
  group(index: number): string;
}

/** A regular expression with Java's meaning that runs in linear time. */
export class Regex {
  readonly pattern: JavaPattern;
  private readonly engine: Engine;
  private readonly transliteration: Transliteration | undefined;

  constructor(source: string, refuse: Refuse) {
    this.pattern = readJavaPattern(source, refuse);
    const { pieces } = this.pattern;
    try {
      this.engine = new Engine(
        pieces.map((piece) => (typeof piece === 'string' ? piece : formatSet(piece))).join(''),
      );
    } catch (error) {
      if (!(error instanceof Error && error.name.startsWith('RE2JS'))) throw error;
      throw refuse('The pattern is too large', 'Counts inside counts may multiply to at most 1000.');
    }
    this.transliteration = Transliteration.of(pieces, refuse);
  }

  test(text: string): boolean {
    const subject = this.subjectFor(text);
    return subject.engine.test(subject.text);
  }

  /** Calls `visit` with each match, for as long as it returns true. */
  search(text: string, visit: (match: Match) => boolean): void {
    const { engine, text: searched, offsets } = this.subjectFor(text);
    const matcher = engine.matcher(searched);
    const original = (position: number): number => offsets?.[position] ?? position;
    const group = (index: number): string => {
      const start = matcher.start(index);
      return start < 0 ? '' : text.slice(original(start), original(matcher.end(index)));
    };
    while (matcher.find()) {
      if (!visit({ start: original(matcher.start()), end: original(matcher.end()), group })) return;
    }
  }

  private subjectFor(text: string): Subject {
    return this.transliteration?.subjectFor(text) ?? { engine: this.engine, text };
  }
}
