/**
 * The pieces that the schema is made of. Each reads text or Maps (see `Setting.toValue`), fails with a
 * message that completes "expected ...", and tells editors what it accepts.
 */

import * as z from 'zod';
import { parseBoolean, parseDurationMs, parseSizeBytes } from './units.ts';

type JsonSchema = Record<string, unknown>;

/** How a part appears in the JSON Schema, where zod cannot work that out. */
const editorForms: WeakMap<object, () => JsonSchema> = new WeakMap();

export interface ValueNotes {
  /** Valid spellings, to suggest the nearest. */
  readonly choices?: readonly string[];
  /** The value could hold a password, so messages leave it out. */
  readonly isSensitive?: boolean;
  readonly editorForm?: JsonSchema;
}

export function value<T>(
  expected: string,
  parse: (text: string) => T | undefined,
  notes: ValueNotes = {},
): z.ZodType<T, string> {
  const input = z.string({ error: expected });
  const reference = { type: 'string', pattern: '\\$\\{' };
  editorForms.set(input, () =>
    notes.editorForm ? { anyOf: [notes.editorForm, reference] } : { type: ['string', 'number', 'boolean'] },
  );
  return input.transform((text, context) => {
    const parsed = parse(text);
    if (parsed !== undefined) return parsed;
    context.issues.push({ code: 'custom', message: expected, input: text, params: notes });
    return z.NEVER;
  });
}

export function text(expected: string, notes?: ValueNotes): z.ZodType<string, string> {
  return value(expected, (input) => (input.trim() === '' ? undefined : input), notes);
}

export function matching(expected: string, pattern: RegExp, notes?: ValueNotes): z.ZodType<string, string> {
  return value(expected, (input) => (pattern.test(input) ? input : undefined), notes);
}

export function choice<const T extends string>(...choices: T[]): z.ZodType<T, string> {
  const expected = `${choices.slice(0, -1).join(', ')} or ${choices.at(-1)}`;
  return value(expected, (input) => choices.find((name) => name === input), {
    choices,
    editorForm: { enum: choices },
  });
}

export function flag(expected: string = 'true or false'): z.ZodType<boolean, string> {
  return value(expected, parseBoolean, { editorForm: { type: 'boolean' } });
}

function atLeast(minimum: number, amount: number | undefined): number | undefined {
  return amount !== undefined && amount >= minimum ? amount : undefined;
}

export function count(minimum: number): z.ZodType<number, string> {
  return value(
    `a whole number, ${minimum} or more`,
    (input) => atLeast(minimum, /^\d{1,15}$/.test(input) ? Number(input) : undefined),
    { editorForm: { type: 'integer', minimum } },
  );
}

export const duration: z.ZodType<number, string> = value(
  'a duration with its unit, like 500ms, 10s, 5m, 1h or 7d',
  parseDurationMs,
);

export const positiveDuration: z.ZodType<number, string> = value(
  'a duration above zero with its unit, like 500ms, 10s, 5m, 1h or 7d',
  (input) => atLeast(1, parseDurationMs(input)),
);

export const size: z.ZodType<number, string> = value(
  'a size above zero, like 512KiB, 64MiB or 1GiB',
  (input) => atLeast(1, parseSizeBytes(input)),
);

export const sizeOrZero: z.ZodType<number, string> = value(
  'a size like 512KiB, 64MiB or 1GiB, or 0',
  parseSizeBytes,
);

/** One value stands for a list of one. */
export function oneOrMany<T>(item: z.ZodType<T, string>, expected: string): z.ZodType<T[]> {
  return z.union([item.transform((one) => [one]), z.array(item)], { error: expected });
}

export const NAME_SEPARATOR = ', ';

type Section<Shape extends z.ZodRawShape> = z.ZodType<z.output<z.ZodObject<Shape>>>;

/** A map of known settings. An unknown key fails with the known ones as its message. */
export function section<Shape extends z.ZodRawShape>(shape: Shape): Section<Shape> {
  const names = Object.keys(shape).join(NAME_SEPARATOR);
  return z.preprocess(
    (input) => (input instanceof Map ? Object.fromEntries(input) : input),
    z.strictObject(shape, {
      error: (issue) => (issue.code === 'unrecognized_keys' ? names : `a map of settings (${names})`),
    }),
  );
}

/** A map whose keys are the user's own names. */
export function named<T>(entry: z.ZodType<T>, expected: string): z.ZodType<Map<string, T>> {
  const map = z.map(z.string(), entry, { error: expected });
  editorForms.set(map, () => ({ type: 'object', additionalProperties: toEditorSchema(entry) }));
  return map;
}

export function toEditorSchema(schema: z.ZodType): JsonSchema {
  const { $schema: _dialect, ...form } = z.toJSONSchema(schema, {
    io: 'input',
    target: 'draft-7',
    unrepresentable: 'any',
    override: ({ zodSchema, jsonSchema }): void => {
      const editorForm = editorForms.get(zodSchema);
      if (!editorForm) return;
      delete jsonSchema.type;
      Object.assign(jsonSchema, editorForm());
    },
  });
  return form;
}

export const SENSITIVE = { isSensitive: true };

export function unlessItThrows(check: (input: string) => unknown): (input: string) => string | undefined {
  return (input: string): string | undefined => {
    try {
      return check(input) ? input : undefined;
    } catch {
      return undefined;
    }
  };
}

export function url(...schemes: string[]): z.ZodType<string, string> {
  const starts = schemes.map((scheme) => `${scheme}://`);
  const isValid = (input: string): boolean => starts.some((start) => new URL(input).href.startsWith(start));
  return value(`a URL that starts with ${starts.join(' or ')}`, unlessItThrows(isValid), SENSITIVE);
}

export const httpUrl: z.ZodType<string, string> = url('http', 'https');
export const credential: z.ZodType<string, string> = text('text that is not empty', SENSITIVE);
export const region: z.ZodType<string, string> = text('a region, like us-east-1');
