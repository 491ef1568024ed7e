/**
 * How a table remembers what it has loaded: one `txn` for each file, named by a hash of its content and of the
 * flags. The value is that of the run that loaded it, so a run can tell its own commit from a rival's.
 */
import { createHash } from 'node:crypto';
import type { PipelineConfig } from '@weir/config';
import { CLEARED, type Txns } from '@weir/ledger';
import type { Content } from './readers/content.ts';
import type { LoadRequest } from './request.ts';

/** Tables store these, so what goes into the hash never changes. */
export function loadEntry(pipeline: PipelineConfig, request: LoadRequest, content: Content): string {
  const set = [...(request.set ?? [])].map(([name, value]) => [name.toLowerCase(), value]).sort();
  const flags = [request.mode, request.replaceWhere ?? null, request.key ?? null, set];
  const identity = JSON.stringify([
    content.digest,
    readsFileName(pipeline) ? content.file.name : null,
    ...flags,
  ]);
  return `weir:load/${pipeline.name}/${createHash('sha256').update(identity).digest('hex').slice(0, 32)}`;
}

/** A forced run has an entry to itself, since another forced run may replace its value in the files' entries. */
export function forcedLoadEntry(pipeline: string, mark: bigint): string {
  return `weir:load/${pipeline}/forced-${mark.toString(16)}`;
}

/** Then equal bytes under two names give different rows, as for two customers. */
function readsFileName({ table, filter, checks, write }: PipelineConfig): boolean {
  const columns = (table.columns ?? []).map(({ from }) => from);
  const expressions = [...columns, filter, write.deleteWhen, ...checks.map(({ condition }) => condition)];
  return expressions.some((expression) => /\$file\b/i.test(expression?.text ?? ''));
}

export function isLoaded(txns: Txns, entry: string): boolean {
  return (txns.get(entry) ?? CLEARED) !== CLEARED;
}

export function loadOutboxSlot(pipeline: string): string {
  return `weir:${pipeline}:outbox`;
}
