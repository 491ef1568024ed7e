import { type FileHandle, open, rename, rm, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { makeFolder, syncFolder, temporaryIn } from './durable-file.ts';
import { PART_BYTES, type PartUpload } from './part-upload.ts';

/** Runs a file operation and explains its failure. */
type Attempt = (action: () => Promise<void>) => Promise<void>;

export async function startLocalUpload(path: string, attempt: Attempt): Promise<PartUpload> {
  const folder = dirname(path);
  const temporary = temporaryIn(folder);
  let isRenamed = false;
  // `r+` fails if the temporary file has been removed, where `a` would go on without the earlier parts.
  const withTemporary = async (action: (file: FileHandle) => Promise<void>): Promise<void> => {
    const file = await open(temporary, 'r+');
    await action(file).finally(() => file.close());
  };

  await attempt(async () => {
    await makeFolder(folder);
    await writeFile(temporary, '', { flag: 'wx' });
  });
  return {
    putPart: (index, bytes) =>
      attempt(() =>
        withTemporary(async (file) => {
          for (let done = 0; done < bytes.length; ) {
            done += (await file.write(bytes, done, bytes.length - done, index * PART_BYTES + done))
              .bytesWritten;
          }
          await file.sync();
        }),
      ),
    complete: () =>
      attempt(async () => {
        if (!isRenamed) await rename(temporary, path);
        isRenamed = true;
        await syncFolder(folder);
      }),
    abort: () => attempt(() => rm(temporary, { force: true })),
  };
}
