import type { Exemption, Fault, Finding, Verdict } from '@weir/audit';
import { partitionName } from '@weir/kafka';
import { formatCount, formatFields } from '../../output/index.ts';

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
  expired: 'expired from Kafka',
  compacted: 'in the table, and since compacted out of Kafka',
  'dead-letter-expired': 'bad, and older than deadLetters.retention',
  'before-start': 'in the table, from before this pipeline started',
  'earlier-filter': 'absent, and read under a different filter',
  'skipped-by-operator': 'skipped by an offset reset',
  'repeated-by-operator': 'repeated by an offset reset',
  'topic-gone': 'from a topic that has been deleted, truncated or replaced',
};

export function verdictText(verdict: Verdict): string {
  const isPartial = verdict.result === 'ok' && verdict.notChecked.length > 0;
  const heading = `${verdict.pipeline}: ${isPartial ? PARTLY_OK : HEADLINES[verdict.result]}`;
  if (verdict.result === 'unverifiable') return `${heading}: ${verdict.reason}`;
  const counts = formatFields([
    ['table', `${verdict.location}, version ${verdict.version}`],
    ['records in Kafka', formatCount(verdict.records)],
    ['rows', formatCount(verdict.rows)],
    ['dead letters', formatCount(verdict.deadLetters)],
    [
      'skipped',
      `${formatCount(verdict.tombstones)} tombstones, ${formatCount(verdict.filtered)} by the filter`,
    ],
  ]);
  const details = [
    ...counts.split('\n'),
    ...verdict.faults.map((finding) => `FAULT: ${findingText(finding)}`),
    ...verdict.notChecked.map((finding) => `not checked: ${findingText(finding)}`),
  ];
  return [heading, ...details.map((line) => `  ${line}`)].join('\n');
}

function findingText(finding: Finding<Fault | Exemption>): string {
  const ranges = finding.ranges.map(([first, last]) => (first === last ? `${first}` : `${first}-${last}`));
  const named = finding.ranges.reduce((sum, [first, last]) => sum + last - first + 1n, 0n);
  const more = named < finding.count ? ' and more' : '';
  const offsets = finding.count === 1n ? 'offset' : 'offsets';
  return `${formatCount(finding.count)} ${MEANINGS[finding.kind]}: ${partitionName(finding)} ${offsets} ${ranges.join(', ')}${more}`;
}
