import { isAscii, isUtf8 } from 'node:buffer';

const REPLACEMENT = 0xfffd;
/** Western languages seldom put this many accented letters in a row. Other scripts always do. */
const FOREIGN_RUN = 4;

/** What a whole file's bytes say of its encoding. Its first accent may be on its last line. */
export class EncodingClues {
  /** Characters beyond ASCII that are well-formed UTF-8, or at least as many as matter. */
  private wellFormed = 0;
  private malformed = 0;
  private malformedInRuns = 0;
  /** The start of a character that the last chunk cut in two. */
  private rest: Buffer = Buffer.alloc(0);

  get isUtf8(): boolean {
    return this.malformed === 0;
  }

  /** UTF-8 with a damaged spot must not have all its other accents read as Windows-1252. */
  get isMostlyUtf8(): boolean {
    return this.wellFormed >= this.malformed;
  }

  get mayBeWestern(): boolean {
    return 2 * this.malformedInRuns < this.malformed;
  }

  add(chunk: Buffer): void {
    const bytes = this.rest.length > 0 ? Buffer.concat([this.rest, chunk]) : chunk;
    let end = bytes.length;
    for (let at = end - 1; at >= Math.max(0, bytes.length - 3) && bytes[at]! >= 0x80; at--) {
      if (bytes[at]! >= 0xc0) end = at;
      if (end === at) break;
    }
    this.rest = Buffer.from(bytes.subarray(end));
    this.count(bytes.subarray(0, end));
  }

  end(): void {
    this.count(this.rest);
  }

  private count(bytes: Buffer): void {
    if (isAscii(bytes)) return;
    const text = bytes.toString();
    if (isUtf8(bytes)) {
      this.wellFormed += Math.ceil((bytes.length - text.length) / 2);
      return;
    }
    for (const [run] of text.matchAll(/[^\0-\x7f]+/g)) {
      const malformed = [...run].filter((character) => character.charCodeAt(0) === REPLACEMENT).length;
      this.malformed += malformed;
      if (malformed === 0) this.wellFormed += run.length;
      else if (run.length >= FOREIGN_RUN) this.malformedInRuns += malformed;
    }
  }
}
