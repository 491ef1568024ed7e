/** The reports of the `weir table` commands, as text. */
import {
  type AlterReport,
  counted,
  type DeleteReport,
  formatCount,
  formatDuration,
  formatSize,
  type HistoryEntry,
  type OptimizeReport,
  type RestoreReport,
  type TableSummary,
  type VacuumResult,
} from '@weir/weir';
import { formatFields, formatTable } from '../text-table.ts';

export function summaryText(summary: TableSummary): string {
  const { columns, partitionColumns, properties } = summary;
  const overview = formatFields([
    ['Location', summary.location],
    ['Version', summary.version],
    ['Rows', formatCount(summary.rows)],
    ['Files', formatCount(summary.files)],
    ['Size', formatSize(summary.sizeBytes)],
    ['Partitioned by', partitionColumns.join(', ') || undefined],
    ['Protocol', summary.protocolText],
  ]);
  const types = columns.map(({ name, type, nullable }) => [name, nullable ? type : `${type} not null`]);
  const sections = [overview, formatTable(['COLUMN', 'TYPE'], types)];
  const settings = Object.entries(properties);
  if (settings.length > 0) sections.push(formatTable(['PROPERTY', 'VALUE'], settings));
  return sections.join('\n\n');
}

export function commitJson({ version, timestampMs, commitInfo, txns }: HistoryEntry): object {
  return {
    version,
    timestamp: new Date(timestampMs).toISOString(),
    operation: textOf(commitInfo.operation),
    operationParameters: commitInfo.operationParameters ?? {},
    operationMetrics: commitInfo.operationMetrics ?? {},
    engineInfo: textOf(commitInfo.engineInfo),
    txns: Object.fromEntries(txns),
  };
}

export function historyText(entries: readonly HistoryEntry[]): string {
  const lines = entries.map(({ version, timestampMs, commitInfo }) => [
    version,
    new Date(timestampMs).toISOString().replace(/\.\d+Z$/, 'Z'),
    textOf(commitInfo.operation),
    textOf(commitInfo.engineInfo),
    describeMetrics(commitInfo.operationMetrics ?? {}),
  ]);
  return formatTable(['VERSION', 'TIME', 'OPERATION', 'ENGINE', 'METRICS'], lines);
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

export function optimizeText(report: OptimizeReport, dryRun: boolean): string {
  const ending = report.interrupted ? ' Stopped early.' : '';
  if (report.filesRemoved === 0) return `Nothing was compacted.${ending}`;
  const partitions = counted(
    report.partitions.filter(({ filesRemoved }) => filesRemoved > 0).length,
    'partition',
  );
  const before = `${counted(report.filesRemoved, 'file')} (${formatSize(report.bytesRemoved)})`;
  if (dryRun) return `Would compact ${before} in ${partitions}.`;
  const after = `${formatCount(report.filesAdded)} (${formatSize(report.bytesAdded)})`;
  return `Compacted ${before} into ${after} in ${partitions}. The table is at version ${report.version}.${ending}`;
}

export function deleteText(
  { rowsDeleted, filesRemoved, filesChanged, version }: DeleteReport,
  dryRun: boolean,
): string {
  if (filesRemoved + filesChanged === 0) return 'No row meets the condition. The table is unchanged.';
  const files = [
    ...(filesRemoved > 0 ? [`all of ${counted(filesRemoved, 'file')}`] : []),
    ...(filesChanged > 0 ? [`part of ${counted(filesChanged, 'file')}`] : []),
  ];
  const summary = `${counted(rowsDeleted, 'row')}: ${files.join(' and ')}.`;
  return dryRun ? `Would delete ${summary}` : `Deleted ${summary} The table is at version ${version}.`;
}

export function restoreText(report: RestoreReport): string {
  const { restoredVersion, version, offsets } = report;
  const changes = [
    `${counted(report.filesRemoved, 'file')} removed`,
    `${counted(report.filesRestored, 'file')} brought back`,
    ...(report.restoresMetadata ? ['schema and properties rewound'] : []),
    ...(report.restoresDeadLetters ? ['dead letters rewound'] : []),
  ];
  const done =
    version === null
      ? `Would restore version ${restoredVersion}`
      : `Restored version ${restoredVersion} as version ${version}`;
  const summary = `${done}: ${changes.join(', ')}.`;
  if (offsets.length === 0) return summary;
  const rows = offsets.map((at) => [at.pipeline, at.topic, at.partition, at.from, at.to]);
  return `${formatTable(['pipeline', 'topic', 'partition', 'next offset', 'moves to'], rows)}\n\n${summary}`;
}

export function vacuumText(report: VacuumResult): string {
  const { deleted: keys, bytesDeleted, interrupted, dryRun } = report;
  const ending = `with a retention of ${formatDuration(report.retainMs)}.${interrupted ? ' Stopped early.' : ''}`;
  if (keys.length === 0) return `Nothing ${dryRun ? 'would be' : 'was'} deleted ${ending}`;
  const summary = `${counted(keys.length, 'file')} (${formatSize(bytesDeleted)}) ${ending}`;
  return dryRun ? [...keys, `Would delete ${summary}`].join('\n') : `Deleted ${summary}`;
}

export function alterText(report: AlterReport): string {
  const { altered, filesRemoved, bytesRemoved, valuesMoved, changeConfig, dryRun } = report;
  const files = `${counted(filesRemoved, 'file')} (${formatSize(bytesRemoved)})`;
  const done = dryRun
    ? `Would alter the table and rewrite ${files}. No stored value would change.`
    : `Altered the table and rewrote ${files}. It is at version ${report.version}.`;
  return [
    altered ? done : 'The table is like that already.',
    ...(valuesMoved > 0
      ? [`${dryRun ? 'Would move' : 'Moved'} ${counted(valuesMoved, 'value')} out of _rescued.`]
      : []),
    ...report.stillRescued.map(
      ({ column, count }) => `Left in _rescued, as they do not fit ${column}: ${formatCount(count)}.`,
    ),
    ...changeConfig.map((change) => `Change the config, or its pipeline stops: ${change}`),
  ].join('\n');
}
