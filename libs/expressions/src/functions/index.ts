import type { Definition } from '../call.ts';
import { ARITHMETIC } from './arithmetic.ts';
import { COLLECTIONS } from './collections.ts';
import { CONDITIONALS } from './conditionals.ts';
import { JSON_FUNCTIONS } from './json.ts';
import { LOGIC } from './logic.ts';
import { PATTERNS } from './patterns.ts';
import { REDACTION } from './redaction.ts';
import { REGEXES } from './regexes.ts';
import { STRINGS } from './strings.ts';
import { TIME_CONVERSIONS } from './time-conversions.ts';
import { TIME_PARTS } from './time-parts.ts';
import { TIME_SHIFTS } from './time-shifts.ts';
import { URLS } from './urls.ts';

/** Every function and operator, by its name in lower case. */
export const FUNCTIONS: ReadonlyMap<string, Definition> = new Map(
  [
    LOGIC,
    CONDITIONALS,
    ARITHMETIC,
    STRINGS,
    PATTERNS,
    REGEXES,
    JSON_FUNCTIONS,
    URLS,
    REDACTION,
    COLLECTIONS,
    TIME_PARTS,
    TIME_CONVERSIONS,
    TIME_SHIFTS,
  ].flatMap((definitions) => Object.entries(definitions)),
);
