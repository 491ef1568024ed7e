/** A server that forgets a claim before its entry is copied lets a second writer win the same version. */
import { messageOf, WeirError } from '@weir/errors';

export type SendCommand = (command: string[]) => Promise<unknown>;

const NEEDED = 'appendonly yes, appendfsync always and maxmemory-policy noeviction';

/**
 * Refuses a server that would forget claims in normal operation. Warns of one that could lose them only with
 * its machine, or that hides its settings, as managed services do.
 */
export async function assertKeepsClaims(
  send: SendCommand,
  server: string,
  warn: (message: string) => void,
): Promise<void> {
  const info = String((await ifAllowed(send(['INFO']))) ?? '');
  const field = (name: string): string | undefined => new RegExp(`^${name}:(\\S+)`, 'm').exec(info)?.[1];
  const refuse = (reason: string): never => {
    throw new WeirError('stop', 'unsafe_log_store', `${server} could forget a commit: ${reason}`, {
      hint: `Run it with ${NEEDED}. See docs/stores.md.`,
    });
  };
  if (field('aof_enabled') === '0') refuse('appendonly is off, so a restart loses claims');
  // The volatile policies evict only keys that expire, which claims never do.
  const policy = field('maxmemory_policy');
  if (policy?.startsWith('allkeys') && field('maxmemory') !== '0') refuse(`${policy} may evict claims`);

  const fsync = ((await ifAllowed(send(['CONFIG', 'GET', 'appendfsync']))) as string[] | undefined)?.[1];
  if (fsync === undefined) warn(`${server} does not show its settings. Commits are safe only with ${NEEDED}`);
  else if (fsync !== 'always')
    warn(`${server} has appendfsync ${fsync}, so a power cut could lose a commit. Set it to always`);
  if (Number(field('connected_slaves')) > 0)
    warn(`${server} has replicas, which lag behind it. Stop every writer before promoting one`);
}

async function ifAllowed(reply: Promise<unknown>): Promise<unknown> {
  try {
    return await reply;
  } catch (error) {
    if (/^(NOPERM|ERR )/.test(messageOf(error))) return undefined;
    throw error;
  }
}
