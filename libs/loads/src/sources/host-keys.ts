/** Which keys an SFTP server may present. An unknown one is never accepted. */
import { createHash, createHmac } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { SftpConfig } from '@weir/config';
import { messageOf, WeirError } from '@weir/runtime';
import picomatch from 'picomatch';

export const DEFAULT_PORT = 22;

export interface TrustedKeys {
  readonly fingerprints: ReadonlySet<string>;
  /** Such as `ssh-ed25519`, where known: a server has several keys, and must be asked for one of these. */
  readonly types: readonly string[];
  /** Where they came from, for messages. */
  readonly origin: string;
}

const PUBLIC_KEY = /(?:^|\s)((?:ssh|ecdsa)-\S+)\s+(AAAA\S+)/;

/** As `ssh-keygen -l` prints it. */
export function fingerprintOf(key: Uint8Array): string {
  return `SHA256:${createHash('sha256').update(key).digest('base64').replace(/=+$/, '')}`;
}

function fingerprintIn(line: string): string {
  const key = PUBLIC_KEY.exec(line)?.[2];
  return key === undefined ? line.trim().replace(/=$/, '') : fingerprintOf(Buffer.from(key, 'base64'));
}

function keysIn(lines: readonly string[], origin: string): TrustedKeys {
  const types = lines.flatMap((line) => PUBLIC_KEY.exec(line)?.[1] ?? []);
  return { fingerprints: new Set(lines.map(fingerprintIn)), types, origin };
}

export async function trustedKeys(config: SftpConfig, host: string, port: number): Promise<TrustedKeys> {
  if (config.hostKey) return keysIn(config.hostKey, 'storage.sftp.hostKey');
  const path = config.knownHosts ?? join(homedir(), '.ssh', 'known_hosts');
  const text = await readFile(path, 'utf8').catch((error: unknown) => {
    if (config.knownHosts === undefined) return '';
    const message = `Cannot read storage.sftp.knownHosts: ${messageOf(error)}`;
    throw new WeirError('usage', 'bad_known_hosts', message);
  });
  const name = (port === DEFAULT_PORT ? host : `[${host}]:${port}`).toLowerCase();
  const lines = text.split('\n').map((line) => line.trim());
  const revoked = new Set(lines.filter((line) => line.startsWith('@revoked')).map(fingerprintIn));
  const entries = lines.filter((line) => /^[^#@]/.test(line) && namesHost(line.split(/\s/)[0]!, name));
  return keysIn(
    entries.filter((line) => !revoked.has(fingerprintIn(line))),
    path,
  );
}

/** The first field of a known_hosts line: a salted hash, or patterns with `*`, `?` and `!`. */
function namesHost(field: string, name: string): boolean {
  if (field.startsWith('|1|')) {
    const [salt = '', hash] = field.slice('|1|'.length).split('|');
    return createHmac('sha1', Buffer.from(salt, 'base64')).update(name).digest('base64') === hash;
  }
  const matching = field
    .toLowerCase()
    .split(',')
    .filter((pattern) => {
      const glob = pattern.replace(/^!/, '').replace(/[[\]]/g, '\\$&');
      return glob !== '' && picomatch.isMatch(name, glob);
    });
  return matching.length > 0 && !matching.some((pattern) => pattern.startsWith('!'));
}

export function untrustedKey(server: string, presented: string, trusted: TrustedKeys): WeirError {
  const problem = trusted.fingerprints.size > 0 ? 'differs from the one in' : 'is not in';
  const message = `The host key of ${server} ${problem} ${trusted.origin}; the server presented ${presented}`;
  return new WeirError('failed', 'untrusted_host_key', message, {
    hint: "Confirm that fingerprint with the server's owner, then state it as storage.sftp.hostKey.",
  });
}
