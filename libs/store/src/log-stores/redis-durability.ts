/** A server that forgets a claim before its entry is copied lets a second writer win the same version. */
import { messageOf, WeirError } from '@weir/runtime';

export type SendCommand = (command: string[]) => Promise<unknown>;

const NEEDED = 'appendonly yes, appendfsync always, maxmemory-policy noeviction and no replica';

/**
 * Refuses a server that would forget claims in normal operation. One that could lose them with its machine, or that
 * hides its settings as managed services do, is refused unless the config accepts that.
 */
export async function assertKeepsClaims(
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
