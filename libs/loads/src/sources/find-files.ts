import { type RetryPolicy, retryTransient, WeirError } from '@weir/runtime';
import type { Environment } from '@weir/sink';
import type { LoadOptions } from '../load.ts';
import type { LoadRequest } from '../request.ts';
import type { SourceFile } from './file-system.ts';
import { Sources } from './sources.ts';

/** A load that fails has changed nothing, so it does not wait long for a server that is down. */
const SOURCE_RETRY: RetryPolicy = { retries: 4, minWaitMs: 200, maxWaitMs: 3000 };

export function openSources(
  env: Environment,
  { access, sftp, sshAgent, standardInput }: LoadOptions,
): Sources {
  const { clock, random } = env;
  const onRetry = (error: WeirError): void => access.logger.warn(`${error.message}; trying again`);
  return new Sources({
    clock,
    sftp,
    sshAgent,
    standardInput,
    retry: (request) => retryTransient({ policy: SOURCE_RETRY, clock, random, onRetry }, request),
    openTable: (location) => env.openTable(location, access),
  });
}

/** Each once, in the order in which they were named. */
export async function findFiles(sources: Sources, request: LoadRequest): Promise<SourceFile[]> {
  const files = new Map<string, SourceFile>();
  for (const argument of new Set(request.sources)) {
    const { unmatched, files: found } = await sources.find(argument);
    if (unmatched !== undefined && !request.allowNoFiles) {
      throw new WeirError('usage', 'no_files', `No file matches ${unmatched}`, {
        hint: 'If that is to be expected, as for an empty drop folder, pass --allow-no-files.',
      });
    }
    for (const file of found) files.set(file.name, file);
  }
  return [...files.values()];
}
