import {
  counted,
  describeRescued,
  formatCount,
  formatSize,
  MAX_STALE_KEYS,
  type Status,
  status,
} from '@weir/weir';
import type { AddCommand } from '../shell.ts';
import { formatFields, formatTable } from '../text-table.ts';

export const addStatus: AddCommand = (parent, shell): void => {
  parent
    .pipelineCommand('status', shell)
    .description('Show whether each pipeline can run, with its lag, dead letters and rescued values')
    .examples('weir status', 'weir status -p clicks --json')
    .action(shell.action(status, ({ pipelines }) => pipelines.map(statusText).join('\n\n')));
};

/** Where a keyed table is known to differ from its source. */
function driftFields({ staleKeys, addedColumns }: Status): [string, string][] {
  const added = addedColumns.map(({ column, olderRows }): [string, string] => [
    'added column',
    `${column} is null in ${counted(olderRows, 'row')} from before the source added it. If it has a default, take a snapshot`,
  ]);
  if (!staleKeys) return added;
  const count = `${staleKeys < MAX_STALE_KEYS ? '' : 'at least '}${formatCount(staleKeys)}`;
  return [['stale keys', `${count}, whose last record is a dead letter`], ...added];
}

function stateFields({ state, cause }: Status): [string, string][] {
  const fields: [string, string][] = [['state', cause ? `${state}: ${cause.message}` : state]];
  return cause?.hint ? [...fields, ['hint', cause.hint]] : fields;
}

function rescuedFields({ rescued }: Status): [string, string][] {
  return rescued.flatMap((each) => {
    const found: [string, string] = ['rescued', describeRescued(each)];
    return each.command === null ? [found] : [found, ['', `To move them: ${each.command}`]];
  });
}

function icebergFields({ iceberg }: Status): [string, string][] {
  if (!iceberg) return [];
  const { table, publishedVersion, publishedAt, lagVersions } = iceberg;
  if (lagVersions === null) return [['iceberg lag', 'not known']];
  const shown =
    publishedVersion === null ? 'not published yet' : `version ${publishedVersion}, published ${publishedAt}`;
  return [
    ['iceberg', `${table}, ${shown}`],
    ['iceberg lag', `${formatCount(lagVersions)} ${lagVersions === 1 ? 'version' : 'versions'}`],
  ];
}

function catalogFields({ catalog }: Status): [string, string][] {
  return catalog ? [['catalog', `${catalog.entry}, ${catalog.state}`]] : [];
}

function statusText(status: Status): string {
  const count = (value: number | bigint | null): string =>
    value === null ? 'not known' : formatCount(value);
  const fields = formatFields([
    ['pipeline', status.pipeline],
    ...stateFields(status),
    [
      'table',
      `${status.location}, ${status.version === null ? 'not created yet' : `version ${status.version}`}`,
    ],
    ['rows', count(status.rows)],
    ['files', `${formatCount(status.files)} (${formatSize(status.bytes)})`],
    ['dead letters', count(status.deadLetters)],
    ...driftFields(status),
    ...rescuedFields(status),
    ...(status.suppressedByDeletes > 0
      ? [['suppressed by deletes', count(status.suppressedByDeletes)] as [string, string]]
      : []),
    ['lag', count(status.lag)],
    ['complete through', status.completeThrough ?? 'no time yet'],
    ...icebergFields(status),
    ...catalogFields(status),
    ...status.warnings.map((warning): [string, string] => ['warning', warning]),
  ]);
  if (status.partitions.length === 0) return fields;
  const rows = status.partitions.map((at) => [
    at.topic,
    at.partition,
    at.nextOffset,
    at.highWatermark,
    at.lag,
    at.retired ? 'retired' : at.completeThrough,
  ]);
  return `${fields}\n\n${formatTable(['topic', 'partition', 'next offset', 'log end', 'lag', 'complete through'], rows)}`;
}
