import type { HistoryEntry } from '@weir/table';
import { formatTable } from '../../output/text-table.ts';
import type { Shell } from '../../shell.ts';
import { openTarget } from './target.ts';

const DEFAULT_TEXT_LIMIT = 20;

export async function history(
  shell: Shell,
  location: string | undefined,
  stated: number | undefined,
): Promise<void> {
  const { table } = await openTarget(shell, location, 'read');
  const limit = stated ?? (shell.options.json ? Number.POSITIVE_INFINITY : DEFAULT_TEXT_LIMIT);
  const entries: HistoryEntry[] = [];
  let hasMore = false;
  for await (const entry of table.history()) {
    hasMore = entries.length === limit;
    if (hasMore) break;
    entries.push(entry);
  }

  const commits = entries.map(({ version, timestampMs, commitInfo, txns }) => ({
    version,
    timestamp: new Date(timestampMs).toISOString(),
    operation: textOf(commitInfo.operation),
    operationParameters: commitInfo.operationParameters ?? {},
    operationMetrics: commitInfo.operationMetrics ?? {},
    engineInfo: textOf(commitInfo.engineInfo),
    txns: Object.fromEntries(txns),
  }));
  shell.report(commits, () => {
    const lines = commits.map((commit) => [
      commit.version,
      commit.timestamp.replace(/\.\d+Z$/, 'Z'),
      commit.operation,
      commit.engineInfo,
      describeMetrics(commit.operationMetrics),
    ]);
    const text = formatTable(['VERSION', 'TIME', 'OPERATION', 'ENGINE', 'METRICS'], lines);
    return hasMore && stated === undefined ? `${text}\n(--limit shows earlier versions)` : text;
  });
}

function textOf(value: unknown): string | null {
  return typeof value === 'string' ? value : null;
}

/** Counts of rows and files, under whatever names the engine gives them. */
function describeMetrics(metrics: object): string | undefined {
  const counts = Object.entries(metrics).filter(
    ([name, value]) => /^num.*(rows|files)/i.test(name) && Number(value) > 0,
  );
  return counts.map(([name, value]) => `${name}=${value}`).join(' ') || undefined;
}
