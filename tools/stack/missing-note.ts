/** A suite that cannot run carries the reason in its name, where `npm test` finds it again. */
const MARK = ' -- cannot run: ';

export function withMissingNote(suiteName: string, reason: string): string {
  return `${suiteName}${MARK}${reason}`;
}

export function splitMissingNote(title: string): { readonly suiteName: string; readonly reason?: string } {
  const at = title.indexOf(MARK);
  return at < 0
    ? { suiteName: title }
    : { suiteName: title.slice(0, at), reason: title.slice(at + MARK.length) };
}
