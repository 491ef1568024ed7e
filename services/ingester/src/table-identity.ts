import { createHash } from 'node:crypto';
import { statSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import type { PipelineTable } from '@weir/sink';

/**
 * The same for all instances that feed one table under one name, on any host. The table's id tells apart tables
 * that have the same path on two hosts. A copy keeps that id, so its place counts too: for a folder that is its
 * inode, which is the same through any link or mount. The table must exist.
 */
export function tableIdentity({ config, snapshot }: PipelineTable): string {
  const { location } = config.table;
  const folder = isAbsolute(location)
    ? statSync(location, { bigint: true, throwIfNoEntry: false })
    : undefined;
  const parts = [snapshot!.id, folder?.ino ?? location, config.name];
  return createHash('sha256').update(parts.join('\n')).digest('hex').slice(0, 16);
}
