import { posix } from 'node:path';
import { type Clock, messageOf, WeirError } from '@weir/runtime';
import type { Retry } from '@weir/table';
import type { FileEntryWithStats, SFTPWrapper, Stats } from 'ssh2';
import { type FileStatus, type FileSystem, unreadable } from './file-system.ts';
import { openSession, type SftpServer, type SftpSession } from './sftp-session.ts';

type Callback<T> = (error: Error | null | undefined, result: T) => void;

/** Every server serves this much in one reply. Many are asked for at once, to hide the round trips. */
const PACKET_BYTES = 32 << 10;
const REQUEST_TIMEOUT_MS = 120_000;
const NO_SUCH_FILE = 2;
/** Ends the walk of a server whose folders contain themselves. */
const MAX_DEPTH = 32;

function called<T>(call: (done: Callback<T>) => void): Promise<T> {
  return new Promise((resolve, reject) => call((error, result) => (error ? reject(error) : resolve(result))));
}

/** SFTP has no home folder but the one that a login starts in, so `/~/` stands for a relative path. */
function onServer(path: string): string {
  return path.replace(/^\/~(\/|$)/, './');
}

export class SftpFiles implements FileSystem {
  private session: Promise<SftpSession> | undefined;

  constructor(
    private readonly server: SftpServer,
    private readonly retry: Retry,
    private readonly clock: Clock,
  ) {}

  nameOf(path: string): string {
    return this.server.name + path;
  }

  async status(path: string): Promise<FileStatus | 'folder' | undefined> {
    const found = await this.request(path, (sftp) =>
      called<Stats>((done) => sftp.stat(onServer(path), done)),
    );
    if (found === undefined) return undefined;
    return found.isDirectory() ? 'folder' : { sizeBytes: found.size, revision: String(found.mtime) };
  }

  async list(folder: string, depth: number): Promise<string[]> {
    const entries = await this.request(folder, (sftp) =>
      called<FileEntryWithStats[]>((done) => sftp.readdir(onServer(folder), done)),
    );
    const paths: string[] = [];
    for (const { filename, attrs } of entries ?? []) {
      if (!attrs.isDirectory()) paths.push(filename);
      else if (depth > 1 && !filename.startsWith('.')) {
        const below = await this.list(posix.join(folder, filename), Math.min(depth, MAX_DEPTH) - 1);
        for (const path of below) paths.push(`${filename}/${path}`);
      }
    }
    return paths;
  }

  async read(path: string, start: number, end: number): Promise<Uint8Array> {
    const bytes = await this.request(path, async (sftp) => {
      const handle = await called<Buffer>((done) => sftp.open(onServer(path), 'r', done));
      const target = Buffer.allocUnsafe(end - start);
      const fill = async (from: number): Promise<boolean> => {
        const to = Math.min(from + PACKET_BYTES, target.length);
        for (let at = from; at < to; ) {
          const count = await called<number>((done) =>
            sftp.read(handle, target, at, to - at, start + at, done),
          );
          if (count === 0) return false;
          at += count;
        }
        return true;
      };
      const length = Math.ceil(target.length / PACKET_BYTES);
      const filled = await Promise.all(Array.from({ length }, (_, packet) => fill(packet * PACKET_BYTES)));
      await called<void>((done) => sftp.close(handle, (error) => done(error)));
      return filled.includes(false) ? undefined : target;
    });
    return bytes ?? new Uint8Array();
  }

  async close(): Promise<void> {
    (await this.session?.catch(() => undefined))?.end();
  }

  /** Undefined if there is no such file. After a broken connection it logs in again. */
  private request<T>(path: string, send: (sftp: SFTPWrapper) => Promise<T>): Promise<T | undefined> {
    return this.retry(async () => {
      const forget = (): void => {
        if (this.session === session) this.session = undefined;
      };
      const session: Promise<SftpSession> = this.session ?? openSession(this.server, forget);
      this.session = session;
      const answered = new AbortController();
      const silence = this.clock.sleep(REQUEST_TIMEOUT_MS, answered.signal).then(() => {
        throw new Error('the server does not answer');
      });
      try {
        return await Promise.race([session.then(({ sftp }) => send(sftp)), silence]);
      } catch (error) {
        // Only the server's own answers have a number for a code.
        const { code } = error as { code?: unknown };
        if (code === NO_SUCH_FILE) return undefined;
        if (typeof code === 'number') throw unreadable(this.nameOf(path), messageOf(error));
        forget();
        session.then(
          ({ end }) => end(),
          () => {},
        );
        if (error instanceof WeirError) throw error;
        const message = `Cannot read ${this.nameOf(path)}: ${messageOf(error)}`;
        throw new WeirError('transient', 'sftp_unreachable', message);
      } finally {
        answered.abort();
      }
    });
  }
}
