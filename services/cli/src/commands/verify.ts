import {
  type Exemption,
  type Fault,
  type Finding,
  formatCount,
  type KeyCoverage,
  partitionName,
  type RepeatedKeys,
  type Verdict,
  verify,
} from '@weir/weir';
import type { AddCommand } from '../shell.ts';
import { formatFields } from '../text-table.ts';

export const addVerify: AddCommand = (parent, shell): void => {
  parent
    .pipelineCommand('verify', shell)
    .description('Audit tables and dead letters against Kafka, offset by offset')
    .option(
      '--trust-other-engines',
      "do not count rows that another engine's DELETE or overwrite removed as lost",
    )
    .examples('weir verify', 'weir verify -p clicks --json')
    .action(
      shell.action(
        verify,
        ({ pipelines }) =>
          pipelines.map(verdictText).join('\n\n') || 'Nothing could be checked: there are no tables yet',
      ),
    );
};

const HEADLINES: Record<Verdict['result'], string> = {
  ok: 'OK, every record is in exactly one place',
  faults: 'FAILED',
  unchecked: 'nothing could be checked',
  unverifiable: 'nothing could be checked',
};

const PARTLY_OK = 'OK, every record that could be checked is in exactly one place';

const MEANINGS: Record<Fault | Exemption, string> = {
  missing: 'missing',
  repeated: 'repeated',
  unexpected: "in the table, but aborted or beyond the table's offsets",
  stale: 'stale, with a newer record of the same key, or a truncate',
  different: 'different from Kafka',
  'different-dead-letter': 'different from Kafka, among the dead letters',
  'other-config': "not known to be written by today's config, and not what it gives",
  'kept-value': 'with a value kept from an earlier change event',
  transformed: 'shaped by a transform, so their contents are not compared',
  deleted: 'removed by a DELETE or an overwrite',
  'presumed-deleted': 'absent, and no more than deletes that can no longer be traced explain',
  expired: 'expired from Kafka',
  compacted: 'in the table, and since compacted out of Kafka',
  'row-expired': 'dropped by table.expire',
  'dead-letter-expired': 'bad, and older than deadLetters.retention',
  'before-start': 'in the table, from before this pipeline started',
  'earlier-filter': 'absent, and read under a different filter',
  'earlier-key': 'absent, and read under a different key',
  'skipped-by-operator': 'skipped by an offset reset',
  'repeated-by-operator': 'repeated by an offset reset',
  'topic-gone': 'from a topic that has been deleted, truncated or replaced',
};

export function verdictText(verdict: Verdict): string {
  const keyGaps = verdict.result === 'unverifiable' || !verdict.keys ? [] : gapsOf(verdict.keys);
  const isPartial = verdict.result === 'ok' && verdict.notChecked.length + keyGaps.length > 0;
  const heading = `${verdict.pipeline}: ${isPartial ? PARTLY_OK : HEADLINES[verdict.result]}`;
  if (verdict.result === 'unverifiable') return `${heading}: ${verdict.reason}`;
  const { keys } = verdict;
  const keyed =
    keys &&
    `${formatCount(keys.compared)} compared; ${formatCount(keys.superseded)} records superseded, ${formatCount(keys.deletes)} deletes`;
  const counts = formatFields([
    ['table', `${verdict.location}, version ${verdict.version}`],
    ['records in Kafka', formatCount(verdict.records)],
    ['rows', formatCount(verdict.rows)],
    ['dead letters', formatCount(verdict.deadLetters)],
    [
      'skipped',
      `${formatCount(verdict.tombstones)} tombstones, ${formatCount(verdict.filtered)} by the filter`,
    ],
    ...(keyed ? [['keys', keyed] as const] : []),
  ]);
  const details = [
    ...counts.split('\n'),
    ...verdict.faults.map(
      (finding) =>
        `FAULT: ${finding.kind === 'repeated-key' ? repeatedKeysText(finding) : findingText(finding)}`,
    ),
    ...verdict.notChecked.map((finding) => `not checked: ${findingText(finding)}`),
    ...keyGaps.map((gap) => `not checked: ${gap}`),
  ];
  return [heading, ...details.map((line) => `  ${line}`)].join('\n');
}

function gapsOf({ share, undecided }: KeyCoverage): string[] {
  const gaps: string[] = [];
  if (share < 1) gaps.push(`all but 1 in ${formatCount(1 / share)} keys were checked only for repeats`);
  if (undecided > 0)
    gaps.push(`${formatCount(undecided)} of the keys may have been deleted before or after their last put`);
  return gaps;
}

function repeatedKeysText({ count, isComplete, keys }: RepeatedKeys): string {
  const named = keys.map((key) => JSON.stringify(key.length === 1 ? key[0] : key)).join(', ');
  const more = keys.length < count ? ' and more' : '';
  return `${formatCount(count)}${isComplete ? '' : ' or more'} ${count === 1n ? 'key' : 'keys'} repeated: ${named}${more}`;
}

function findingText(finding: Finding<Fault | Exemption>): string {
  const ranges = finding.ranges.map(([first, last]) => (first === last ? `${first}` : `${first}-${last}`));
  const named = finding.ranges.reduce((sum, [first, last]) => sum + last - first + 1n, 0n);
  const more = named < finding.count ? ' and more' : '';
  const names = finding.columns?.map((name) => JSON.stringify(name));
  const columns = names ? `, in ${names.length === 1 ? 'column' : 'columns'} ${names.join(', ')}` : '';
  const offsets = finding.count === 1n ? 'offset' : 'offsets';
  return `${formatCount(finding.count)} ${MEANINGS[finding.kind]}: ${partitionName(finding)} ${offsets} ${ranges.join(', ')}${more}${columns}`;
}
