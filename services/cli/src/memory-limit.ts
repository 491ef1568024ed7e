import { totalmem } from 'node:os';
import type { WeirConfig } from '@weir/config';

const DEFAULT_BYTES = 1024 * 1024 * 1024;
const SHARE_OF_CONTAINER = 0.8;

export function memoryLimitBytes(config: WeirConfig): number {
  // With no limit, Node reports 0, undefined or a huge number, depending on its version.
  const containerBytes = process.constrainedMemory() || Infinity;
  return (
    config.memoryLimitBytes ??
    (containerBytes < totalmem() ? containerBytes * SHARE_OF_CONTAINER : DEFAULT_BYTES)
  );
}
