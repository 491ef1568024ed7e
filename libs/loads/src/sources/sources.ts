/** Turns what the user named (paths, folders, globs, URLs, standard input) into files. */
import { createReadStream } from 'node:fs';
import { posix } from 'node:path';
import { unescape as percentDecode } from 'node:querystring';
import type { SftpConfig } from '@weir/config';
import { type Clock, WeirError } from '@weir/runtime';
import { isStoreScheme, type ObjectStore } from '@weir/store';
import type { Retry } from '@weir/table';
import pLimit from 'p-limit';
import { liveFiles, type TableOpener, tableFolders } from './delta-folders.ts';
import { type FileStatus, type FileSystem, type SourceFile, sourceFile } from './file-system.ts';
import { isPipe, localFiles, type SpooledFile, spool } from './local-files.ts';

export interface SourceAccess extends TableOpener {
  readonly clock: Clock;
  readonly sftp: SftpConfig | undefined;
  readonly sshAgent: string | undefined;
  standardInput(): AsyncIterable<Uint8Array>;
}

export interface Found {
  /** Undefined unless a glob or a folder came to nothing. Then it is that, with no password. */
  readonly unmatched: string | undefined;
  readonly files: readonly SourceFile[];
}

interface Place {
  readonly system: FileSystem;
  readonly path: string;
}

const STANDARD_INPUT = '-';
const LOOK_UPS_AT_ONCE = 8;
const URL_PARTS = /^([a-z][a-z\d+.-]+):\/\/([^/]*)(.*)$/is;
const AUTHORITY = /^(?:([^:]*?)(?::(.*))?@)?(\[[\da-f:.]+\]|[\w.-]+)(?::(\d{1,5}))?$/is;
const WILDCARD = /[*?[{]/;
/** Markers and checksums, such as `_SUCCESS`, and files that are still being written. */
const HIDDEN = /(^|\/)[._]/;

export class Sources {
  private readonly servers = new Map<string, FileSystem>();
  private readonly spooled: SpooledFile[] = [];

  constructor(private readonly access: SourceAccess) {}

  /** In the order of their names. */
  async find(argument: string): Promise<Found> {
    if (argument === STANDARD_INPUT) return this.keep('stdin', this.access.standardInput());
    if (await isPipe(argument)) return this.keep('stdin', createReadStream(argument));
    const { system, path } = await this.placeOf(argument);
    const segments = path.split('/');
    const firstWild = segments.findIndex((segment) => WILDCARD.test(segment));
    // A file may have brackets in its very name. Not every server lets a star be asked about.
    const status = path.includes('*') ? undefined : await system.status(path);
    if (typeof status === 'object')
      return { unmatched: undefined, files: [sourceFile(system, path, status)] };
    if (status === undefined && firstWild < 0)
      throw new WeirError('usage', 'no_such_file', `${system.nameOf(path)} does not exist`);

    const folder = status === 'folder' ? path : segments.slice(0, firstWild).join('/') || '/';
    const pattern = status === 'folder' ? '**' : segments.slice(firstWild).join('/');
    const files = await matchingFiles(system, posix.resolve(folder), pattern, this.access);
    return { unmatched: files.length === 0 ? system.nameOf(path) : undefined, files };
  }

  async close(): Promise<void> {
    await Promise.all([...this.servers.values(), ...this.spooled].map((open) => open.close?.()));
  }

  private async keep(name: string, chunks: AsyncIterable<Uint8Array>): Promise<Found> {
    const file = await spool(this.spooled.length === 0 ? name : `${name}-${this.spooled.length + 1}`, chunks);
    this.spooled.push(file);
    return { unmatched: undefined, files: [file] };
  }

  /** Not by `URL`, to which the `?` of a glob starts a query. */
  private async placeOf(argument: string): Promise<Place> {
    const [, scheme, authority = '', rest = ''] = URL_PARTS.exec(argument) ?? [];
    if (scheme === undefined) return { system: localFiles, path: posix.resolve(argument) };
    const path = rest || '/';
    if (/^file$/i.test(scheme) && authority === '') return { system: localFiles, path: percentDecode(path) };
    if (/^sftp$/i.test(scheme)) return { system: await this.sftpServer(authority), path };
    if (isStoreScheme(scheme))
      return {
        system: storeFiles(this.access.openTable(`${scheme}://${authority}`).store, this.access.retry),
        path,
      };
    throw new WeirError('usage', 'bad_source', `Cannot load from ${scheme}://`, {
      hint: 'Give a path, a URL that starts with s3://, gs://, az:// or abfss://, sftp://user@host/path, or - for standard input.',
    });
  }

  private async sftpServer(authority: string): Promise<FileSystem> {
    const known = this.servers.get(authority);
    if (known) return known;
    const { DEFAULT_PORT } = await import('./host-keys.ts');
    const [, username, password, host, port = DEFAULT_PORT] = AUTHORITY.exec(authority) ?? [];
    if (host === undefined || Number(port) < 1 || Number(port) > 65_535) {
      throw new WeirError('usage', 'bad_source', 'An SFTP address is sftp://[user@]host[:port]/path', {
        hint: 'Put the password in storage.sftp.password.',
      });
    }
    const { sftp, sshAgent, retry, clock } = this.access;
    const server = {
      name: `sftp://${username ? `${username}@` : ''}${host}${Number(port) === DEFAULT_PORT ? '' : `:${port}`}`,
      host: host.replace(/^\[|\]$/g, ''),
      port: Number(port),
      agent: sshAgent,
      config: {
        ...sftp,
        username: username ? percentDecode(username) : sftp?.username,
        password: password ? percentDecode(password) : sftp?.password,
      },
    };
    const system = new (await import('./sftp-files.ts')).SftpFiles(server, retry, clock);
    this.servers.set(authority, system);
    return system;
  }
}

async function matchingFiles(
  system: FileSystem,
  folder: string,
  pattern: string,
  opener: TableOpener,
): Promise<SourceFile[]> {
  const depth = pattern.includes('**') ? Number.POSITIVE_INFINITY : pattern.split('/').length;
  const wantsHidden = HIDDEN.test(pattern);
  const { default: picomatch } = await import('picomatch');
  const matches = picomatch(pattern.replace(/[()|+@]/g, '\\$&'), { dot: true, nonegate: true, posix: true });
  const paths = (await system.list(folder, depth))
    .filter((path) => matches(path) && (wantsHidden || !HIDDEN.test(path)))
    .map((path) => posix.join(folder, path));
  const tables = await tableFolders(system, folder, paths);
  const loose = paths.filter((path) => !tables.some((table) => path.startsWith(table)));
  const files = await pLimit(LOOK_UPS_AT_ONCE).map(loose, async (path) => {
    const status = await system.status(path);
    return typeof status === 'object' ? [sourceFile(system, path, status)] : [];
  });
  const isChosen = (path: string): boolean =>
    path.startsWith(posix.join(folder, '/')) && matches(posix.relative(folder, path));
  for (const table of tables) files.push(await liveFiles(system, table, isChosen, opener));
  return files.flat().sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** `bucket` is the store at the top of a bucket. */
export function storeFiles(bucket: ObjectStore, retry: Retry): FileSystem {
  const keyOf = (path: string): string => path.replace(/^\/+/, '');
  const prefixOf = (folder: string): string => keyOf(folder).replace(/([^/])$/, '$1/');
  return {
    nameOf: (path: string): string => `${bucket.location}/${keyOf(path)}`,

    status: (path: string): Promise<FileStatus | 'folder' | undefined> =>
      retry(async () => {
        const found = path.endsWith('/') ? undefined : await bucket.head(keyOf(path));
        if (found) return { sizeBytes: found.sizeBytes, revision: found.etag ?? String(found.modifiedMs) };
        for await (const _ of bucket.list(prefixOf(path))) return 'folder';
        return undefined;
      }),

    list: (folder: string): Promise<string[]> =>
      retry(async () => {
        const prefix = prefixOf(folder);
        const paths: string[] = [];
        for await (const { key } of bucket.list(prefix)) paths.push(key.slice(prefix.length));
        return paths;
      }),

    read: async (path: string, start: number, end: number): Promise<Uint8Array> =>
      (await retry(() => bucket.get(keyOf(path), { start, end }))) ?? new Uint8Array(),
  };
}
