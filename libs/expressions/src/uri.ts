/** URLs as `java.net.URI` reads them. `URL` would normalize the parts, and takes much that Java refuses. */

import { isIPv6 } from 'node:net';

/** Each part as it is written. */
export interface Uri {
  readonly scheme: string | undefined;
  readonly authority?: string | undefined;
  readonly userInfo?: string | undefined;
  readonly host?: string | undefined;
  readonly path?: string | undefined;
  readonly query?: string | undefined;
  readonly fragment: string | undefined;
}

const PARTS = /^(?:([^:/?#]*):)?((?:\/\/([^/?#]*))?([^?#]*)(?:\?([^#]*))?)(?:#(.*))?$/s;
const SCHEME = /^[a-z][a-z\d+.-]*$/i;
const FORBIDDEN = /[\p{Cc}\p{Z}"<>\\^`{|}]/u;
const BAD_ESCAPE = /%(?![\da-f]{2})/i;
const BRACKET = /[[\]]/;
const SERVER = /^(?:([^@[\]]*)@)?(\[([^\]%]+)(?:%[\w.]+)?\]|[a-z\d.-]+)(?::(\d*))?$/i;
const IPV4 = /^\d+\.\d+\.\d+\.\d+$/;
const MAX_PORT = 2 ** 31 - 1;

function isHostName(host: string): boolean {
  if (IPV4.test(host)) return host.split('.').every((part) => Number(part) <= 255);
  const labels = host.replace(/\.$/, '').split('.');
  if (labels.some((label) => label === '' || label.startsWith('-') || label.endsWith('-'))) return false;
  return labels.length === 1 || /^[a-z]/i.test(labels.at(-1)!);
}

/** An authority that names no server, as with an underscore in its host, is valid but has no parts. */
function partsOfAuthority(authority: string): Pick<Uri, 'userInfo' | 'host'> | undefined {
  const [, userInfo, host, ipv6, port = ''] = SERVER.exec(authority) ?? [];
  const isServer = host && Number(port) <= MAX_PORT && (ipv6 ? isIPv6(ipv6) : isHostName(host));
  if (isServer) return BAD_ESCAPE.test(ipv6 ? (userInfo ?? '') : authority) ? undefined : { userInfo, host };
  return BRACKET.test(authority) || BAD_ESCAPE.test(authority) ? undefined : {};
}

/** Undefined if the text is not valid. */
export function parseUri(text: string): Uri | undefined {
  const [, scheme, body = '', authority, path = '', query, fragment] = PARTS.exec(text)!;
  if (FORBIDDEN.test(text) || fragment?.includes('#')) return undefined;
  if ([path, query, fragment].some((part) => BAD_ESCAPE.test(part ?? ''))) return undefined;
  if (scheme !== undefined && (!SCHEME.test(scheme) || body === '')) return undefined;
  // Such as mailto:someone.
  if (scheme !== undefined && !body.startsWith('/')) return { scheme, fragment };
  if (BRACKET.test(path) || (body === '//' && fragment === undefined)) return undefined;
  const server = partsOfAuthority(authority ?? '');
  return server && { scheme, authority: authority || undefined, ...server, path, query, fragment };
}
