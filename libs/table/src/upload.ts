/**
 * Names and uploads data files. One name never has two contents, so an upload can be repeated and two
 * processes can share a name. That is also why writers never delete a data file: only VACUUM does.
 */
import { createHash } from 'node:crypto';
import type { EncodedFile } from '@weir/parquet';
import { mapLimited } from '@weir/runtime';
import type { ObjectStore } from '@weir/store';
import type { DataFile } from './data-file.ts';
import { partitionFolder, pathOfKey } from './paths.ts';

const HOUR_MS = 3_600_000;
const CONCURRENT_UPLOADS = 16;

export interface NamingContext {
  readonly generation: bigint;
  readonly nowMs: number;
}

export function contentDigest(bytes: Uint8Array): Uint8Array {
  return createHash('sha256').update(bytes).digest();
}

/**
 * Sixteen hex digits. The generation keeps a name out of reach of a VACUUM that is already deleting. The
 * hour keeps an old orphan's name from coming back, since other engines' VACUUM goes by age.
 */
export function nameTag(digest: Uint8Array, { generation, nowMs }: NamingContext): string {
  const hour = Math.floor(nowMs / HOUR_MS);
  return createHash('sha256')
    .update(digest)
    .update(`${generation || 'none'}:${hour}`)
    .digest('hex')
    .slice(0, 16);
}

export function dataFileKey(folder: string, batchId: string, index: number, tag: string): string {
  const name = `part-${batchId}-${index}-${tag}.parquet`;
  return folder === '' || folder.endsWith('/') ? folder + name : `${folder}/${name}`;
}

export interface Upload extends NamingContext {
  readonly batchId: string;
  /** With its slash, if the files go elsewhere than to the top of the table. */
  readonly folder?: string;
  /** Stored names. */
  readonly partitionColumns: readonly string[];
  /** Wraps each request, so that one failure does not send every file again. */
  readonly retry: <T>(request: () => Promise<T>) => Promise<T>;
}

type FileToUpload = Omit<EncodedFile, 'numRecords'>;

export async function uploadDataFiles(
  store: ObjectStore,
  files: readonly FileToUpload[],
  upload: Upload,
): Promise<DataFile[]> {
  const uploadOne = async (file: FileToUpload, index: number): Promise<DataFile> => {
    const folder = (upload.folder ?? '') + partitionFolder(upload.partitionColumns, file.partitionValues);
    const digest = contentDigest(file.bytes);
    const key = dataFileKey(folder, upload.batchId, index, nameTag(digest, upload));
    await upload.retry(() => store.put(key, file.bytes, digest));
    return {
      path: pathOfKey(key),
      partitionValues: file.partitionValues,
      size: file.bytes.length,
      modificationTime: upload.nowMs,
      stats: file.stats,
      generation: upload.generation,
    };
  };
  return mapLimited(files, CONCURRENT_UPLOADS, uploadOne);
}
