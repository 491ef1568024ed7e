/**
 * Claims in Redis or Valkey: one hash for each table, holding its newest claim. The hash never expires and its
 * version only rises, so a claim from a writer that was frozen for any length of time is refused.
 */
import { messageOf, WeirError } from '@weir/runtime';
import { withDeadline } from '../deadline.ts';
import type { Claim, ClaimRegistry } from './claim-then-copy.ts';

const TIMEOUT_MS = 30_000;
const REFUSAL = /^(NOAUTH|WRONGPASS|NOPERM|WRONGTYPE|MOVED|ERR (AUTH|unknown command|DB index))/;

const NEEDED = 'appendonly yes, appendfsync always, maxmemory-policy noeviction and no replica';

const INSERT = `
if (tonumber(redis.call('HGET', KEYS[1], 'version')) or -1) >= tonumber(ARGV[1]) then return 0 end
redis.call('HSET', KEYS[1], 'version', ARGV[1], 'tempPath', ARGV[2], 'complete', 'false')
return 1`;
const COMPLETE = `
if redis.call('HGET', KEYS[1], 'tempPath') ~= ARGV[1] then return 0 end
return redis.call('HSET', KEYS[1], 'complete', 'true')`;

interface Connection {
  readonly send: SendCommand;
  close(): void;
  /** Set by the first claim over this connection: a server that restarts may come back with other settings. */
  isChecked: boolean;
}

export class RedisRegistry implements ClaimRegistry {
  readonly type = 'redis';
  /** Without the password that the URL may hold. */
  private readonly server: string;
  private connection: Promise<Connection> | undefined;

  constructor(
    private readonly url: string,
    private readonly acceptsLostCommits: boolean,
  ) {
    this.server = `Redis at ${new URL(url).host}`;
  }

  async newest(tablePath: string): Promise<Claim | undefined> {
    const command = ['HMGET', keyOf(tablePath), 'version', 'tempPath', 'complete'];
    const [version, tempPath, complete] = (await this.use(({ send }) => send(command))) as (string | null)[];
    return tempPath ? { version: Number(version), tempPath, isComplete: complete === 'true' } : undefined;
  }

  insert(tablePath: string, { version, tempPath }: Claim): Promise<boolean> {
    return this.use(async (connection) => {
      if (!connection.isChecked)
        await assertKeepsClaims(connection.send, this.server, this.acceptsLostCommits);
      connection.isChecked = true;
      return (
        (await connection.send(['EVAL', INSERT, '1', keyOf(tablePath), String(version), tempPath])) === 1
      );
    });
  }

  async complete(tablePath: string, { tempPath }: Claim): Promise<void> {
    await this.use(({ send }) => send(['EVAL', COMPLETE, '1', keyOf(tablePath), tempPath]));
  }

  describe(tablePath: string): string {
    return `the key ${keyOf(tablePath)} in ${this.server}`;
  }

  close(): void {
    this.connection?.then((connection) => connection.close()).catch(() => {});
    this.connection = undefined;
  }

  /** After any fault the connection is dropped, and the caller's retry makes a new one. */
  private async use<T>(request: (connection: Connection) => Promise<T>): Promise<T> {
    this.connection ??= connect(this.url);
    const connecting = this.connection;
    try {
      return await withDeadline(TIMEOUT_MS, async () => request(await connecting));
    } catch (cause) {
      if (this.connection === connecting) this.connection = undefined;
      connecting.then((connection) => connection.close()).catch(() => {});
      if (cause instanceof WeirError) throw cause;
      const message = `Cannot use ${this.server}: ${messageOf(cause) || 'no connection'}`;
      if (!REFUSAL.test(messageOf(cause))) throw new WeirError('transient', 'log_store_unavailable', message);
      throw new WeirError('failed', 'log_store_refused', message, {
        hint: 'Check storage.logStore.url. It must name one primary, not a cluster, and allow EVAL, HGET, HMGET and HSET.',
      });
    }
  }
}

function keyOf(tablePath: string): string {
  return `weir:log:${tablePath}`;
}

async function connect(url: string): Promise<Connection> {
  const { createClient } = await import('@redis/client');
  const client = createClient({ url, socket: { reconnectStrategy: false }, disableOfflineQueue: true });
  // Every fault also fails a command, which reports it.
  client.on('error', () => {});
  await client.connect();
  return { send: (command) => client.sendCommand(command), close: () => client.destroy(), isChecked: false };
}

type SendCommand = (command: string[]) => Promise<unknown>;

/**
 * A server that forgets a claim before its entry is copied lets a second writer win the same version.
 * Refuses a server that would forget claims in normal operation. One that could lose them with its machine, or that
 * hides its settings as managed services do, is refused unless the config accepts that.
 */
async function assertKeepsClaims(
  send: SendCommand,
  server: string,
  acceptsLostCommits: boolean,
): Promise<void> {
  const info = String((await ifAllowed(send(['INFO']))) ?? '');
  const field = (name: string): string | undefined => new RegExp(`^${name}:(\\S+)`, 'm').exec(info)?.[1];
  const refuse = (reason: string, otherwise = ''): never => {
    throw new WeirError('stop', 'unsafe_log_store', `${server} could forget a commit: ${reason}`, {
      hint: `Run it with ${NEEDED}.${otherwise} See docs/deployment.md#log-stores.`,
    });
  };
  if (field('aof_enabled') === '0') refuse('appendonly is off, so a restart loses claims');
  // The volatile policies evict only keys that expire, which claims never do.
  const policy = field('maxmemory_policy');
  if (policy?.startsWith('allkeys') && field('maxmemory') !== '0') refuse(`${policy} may evict claims`);

  if (acceptsLostCommits) return;
  const accept = ' Or accept the risk with storage.logStore.acceptLostCommits: true.';
  const fsync = ((await ifAllowed(send(['CONFIG', 'GET', 'appendfsync']))) as string[] | undefined)?.[1];
  if (fsync === undefined || info === '') refuse('it does not show its settings', accept);
  if (fsync !== 'always') refuse(`with appendfsync ${fsync}, a power cut loses claims`, accept);
  if (Number(field('connected_slaves')) > 0)
    refuse('it has replicas, which lag behind it and may be promoted', accept);
}

async function ifAllowed(reply: Promise<unknown>): Promise<unknown> {
  try {
    return await reply;
  } catch (error) {
    if (/^(NOPERM|ERR )/.test(messageOf(error))) return undefined;
    throw error;
  }
}
