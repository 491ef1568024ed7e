import { type Definition, type Definitions, simple } from '../call.ts';
import { Incalculable } from '../term.ts';
import { STRING } from '../types.ts';
import { parseUri, type Uri } from '../uri.ts';

/** What becomes of bad input: a fault, or a null. */
type Reject = (reason: string) => null;

const URL_PARTS = new Map<string, (uri: Uri) => string | undefined>([
  ['PROTOCOL', (uri) => uri.scheme],
  ['AUTHORITY', (uri) => uri.authority],
  ['USERINFO', (uri) => uri.userInfo],
  ['HOST', (uri) => uri.host],
  ['PATH', (uri) => uri.path],
  ['QUERY', (uri) => uri.query],
  ['FILE', ({ path, query }) => (query === undefined ? path : `${path}?${query}`)],
  ['REF', (uri) => uri.fragment],
]);

function parseUrl(reject: Reject): Definition {
  const partOf = (url: string, part: string, key?: string): string | null => {
    if (key !== undefined && part !== 'QUERY') return null;
    const uri = parseUri(url);
    if (!uri) return reject('the text is not a valid URL; try_parse_url gives null instead');
    const text = URL_PARTS.get(part)?.(uri);
    if (key === undefined) return text ?? null;
    const pair = text?.split('&').find((each) => each.startsWith(`${key}=`));
    return pair?.slice(key.length + 1) ?? null;
  };
  return simple([STRING, STRING, STRING], STRING, partOf, 1);
}

/** Bytes that are not UTF-8 become U+FFFD. Java gives one for an encoded surrogate, where Node.js would give three. */
function decodeEscapes(escapes: string): string {
  const hex = escapes.replace(/%ed%[ab].(?:%[89ab].)?/gi, '%ff').replaceAll('%', '');
  return Buffer.from(hex, 'hex').toString();
}

function urlDecode(reject: Reject): Definition {
  return simple([STRING], STRING, (text: string) =>
    /%(?![\da-f]{2})/i.test(text)
      ? reject('a % lacks its two hexadecimal digits; try_url_decode gives null instead')
      : text.replaceAll('+', ' ').replace(/(?:%..)+/g, decodeEscapes),
  );
}

const asFault: Reject = (reason) => {
  throw new Incalculable('invalid_argument', reason);
};
const asNull: Reject = () => null;

export const URLS: Definitions = {
  parse_url: parseUrl(asFault),
  try_parse_url: parseUrl(asNull),
  url_decode: urlDecode(asFault),
  try_url_decode: urlDecode(asNull),
};
