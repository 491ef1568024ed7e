import type * as z from 'zod';
import { didYouMean, type Mistake, mistakeAt, nearestName, quote } from './mistake.ts';
import { NAME_SEPARATOR, type ValueNotes } from './schema-parts.ts';
import type { Path, Setting } from './setting.ts';

/** Here a stray key may be a piece of a password, as in `{password: abc,def}`. */
const SECTIONS_WITH_SECRETS = new Set<unknown>(['sasl', 'schemaRegistry', 'catalog', 'logStore']);

/** Puts zod's findings into words, each with its line. */
export function shapeMistakes(
  issues: readonly z.core.$ZodIssue[],
  parent: Setting,
  unreadable: ReadonlySet<Setting>,
): Mistake[] {
  return issues.flatMap((issue) => {
    const setting = parent.at(...(issue.path as Path));
    if (unreadable.has(setting)) return [];
    if (issue.code === 'unrecognized_keys') {
      return issue.keys.map((key) => unknownKey(setting, key, issue.message.split(NAME_SEPARATOR)));
    }
    if (issue.code === 'invalid_union') {
      const isOfAnotherKind = (inner: z.core.$ZodIssue): boolean =>
        inner.code === 'invalid_type' && inner.path.length === 0;
      const meant = issue.errors.find((branch) => !branch.some(isOfAnotherKind));
      if (meant) return shapeMistakes(meant, setting, unreadable);
    }
    if (!setting.isStated) return [mistakeAt(setting, `missing; expected ${issue.message}`)];
    const notes: ValueNotes | undefined = issue.code === 'custom' ? issue.params : undefined;
    return [mistakeAt(setting, `expected ${issue.message}${describeFound(setting, notes)}`)];
  });
}

function describeFound(setting: Setting, notes: ValueNotes | undefined): string {
  const { text } = setting;
  if (text === undefined) return Array.isArray(setting.content) ? ', not a list' : ', not a map';
  if (text === '') return ', but it is empty';
  if (!notes) return ', not a single value';
  if (notes.isSensitive) return '';
  const suggestion = didYouMean(text, notes.choices ?? []);
  return `, not ${setting.isExpanded ? 'what the reference expands to' : quote(text)}${suggestion}`;
}

function unknownKey(section: Setting, key: string, known: readonly string[]): Mistake {
  const nearest = nearestName(key, known);
  const isSafeToShow =
    /^[\w.-]+$/.test(key) && (section.at(key).isStated || !SECTIONS_WITH_SECRETS.has(section.path.at(-1)));
  const advice = nearest ? `Did you mean ${quote(nearest)}?` : `Expected one of: ${known.join(', ')}`;
  const place = section.path.length > 0 ? `${section.name}: ` : '';
  const message = `${place}unknown setting${isSafeToShow ? ` ${quote(key)}` : ''}. ${advice}`;
  return { line: section.at(key).line, message };
}
