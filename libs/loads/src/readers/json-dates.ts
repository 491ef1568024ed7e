/** Rewrites the dates of a JSON file in ISO 8601, where the pipeline reads a date. All else stays as written. */
import { WeirError } from '@weir/runtime';
import { ColumnConvention, DATES, Evidence } from '../csv/conventions.ts';
import type { OnRead } from './content.ts';
import { type Batch, messagesOf, textsOf } from './messages.ts';
import type { Reading } from './open-rows.ts';

/** A string, with the colon after it if it is a key, or a brace. */
const TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|[{}]/g;
/** A string that has a digit early on, as any date has, and is not ISO 8601. Batches with none pass untouched. */
const OTHER_SPELLING = /[:[,]\s*"(?!\d{4}-\d\d-\d\d(?:"|[T ]\d\d:\d\d[\d:.]*(?:Z|[-+][\d:]+)?"))[^"]{0,24}\d/;

function unquoted(token: string): string {
  try {
    return JSON.parse(token) as string;
  } catch {
    // The decoder names the fault.
    return '';
  }
}

/** The record, with what `replace` makes of each string. Arrays add no name to a path. */
function withStrings(record: string, replace: (path: string, token: string) => string): string {
  const names: string[] = [];
  return record.replace(TOKEN, (token: string, quoted?: string, colon?: string): string => {
    if (token === '{') names.push('');
    else if (token === '}') names.pop();
    else if (colon) names.splice(-1, 1, unquoted(quoted!).toLowerCase());
    else return replace(names.join('\0'), token);
    return token;
  });
}

export async function* withIsoDates(
  read: (onRead?: OnRead) => AsyncIterable<Batch>,
  fileName: string,
  { wanted, settings, onRead }: Reading,
): AsyncGenerator<Batch> {
  const ofFile = new Evidence(DATES);
  const columns = new Map(
    wanted.dateFields.map(({ path, isInferred }) => [
      path.join('\0').toLowerCase(),
      {
        name: path.join('.'),
        isInferred,
        convention: new ColumnConvention(DATES, ofFile, settings.csv ?? {}, () => undefined),
      },
    ]),
  );
  let hasSeenAll = false;
  const observeAll = async (): Promise<void> => {
    hasSeenAll = true;
    const observe = (path: string, token: string): string => {
      columns.get(path)?.convention.observe(unquoted(token));
      return token;
    };
    for await (const { messages } of read()) for (const text of textsOf(messages)) withStrings(text, observe);
  };
  const rewritten = (text: string, line: number): string =>
    withStrings(text, (path, token) => {
      const column = columns.get(path);
      if (!column) return token;
      const cell = unquoted(token);
      const date = column.convention.read(cell);
      if (typeof date === 'string') return date === cell ? token : JSON.stringify(date);
      // An inferred column keeps in `_rescued` what it cannot hold.
      if (!column.isInferred || !hasSeenAll)
        column.convention.explain(date, cell, {
          fileName,
          line,
          name: column.name,
          isSecret: wanted.hasSecrets,
        });
      return token;
    });

  for await (const batch of read(onRead)) {
    const { messages } = batch;
    const texts = columns.size > 0 ? textsOf(messages) : [];
    if (!texts.some((text) => OTHER_SPELLING.test(text))) {
      yield batch;
      continue;
    }
    const rewriteAll = (): string[] => texts.map((text, row) => rewritten(text, messages.lines[row]!));
    let isoTexts: string[];
    try {
      isoTexts = rewriteAll();
    } catch (error) {
      if (hasSeenAll || !(error instanceof WeirError)) throw error;
      // A later date with a day above 12 may show the order of day and month.
      await observeAll();
      isoTexts = rewriteAll();
    }
    yield { ...batch, messages: messagesOf(isoTexts, messages.lines) };
  }
}
