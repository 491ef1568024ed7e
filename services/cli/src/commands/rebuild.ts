import {
  counted,
  formatCount,
  partitionName,
  type RebuildOptions,
  type RebuildReport,
  rebuild,
} from '@weir/weir';
import type { AddCommand } from '../shell.ts';

const WHY_LEFT: Readonly<Record<keyof RebuildReport['left'], string>> = {
  missing:
    'with neither a row nor a dead letter: deleted, expired, filtered then, or outdated under a key. --add-missing takes them up',
  notInKafka: 'that Kafka no longer has',
  repeated: 'whose offsets were read twice or used again',
  otherWriter: 'that another writer stored',
  changedMeanwhile: 'whose rows were deleted or replaced meanwhile',
  otherKey: "to which today's config gives another key, or no row",
  keptValue: 'whose rows hold a value that only an earlier event sent',
  maybeOutdated: 'that may be older than the row of their key, or than its delete',
};

export const addRebuild: AddCommand = (parent, shell): void => {
  parent
    .pipelineCommand('rebuild', shell)
    .description("Read a span of Kafka time again with today's config, and swap in its rows and dead letters")
    .requiredOption(
      '--from <time>',
      'the first Kafka time: an ISO date or time, by default in table.timeZone',
    )
    .requiredOption('--to <time>', 'the first time that is left out, or now')
    .option(
      '--add-missing',
      'also add records that have no row or dead letter, even if they were erased on purpose',
    )
    .option('--dry-run', 'say what would change, and change nothing')
    .option('--owner <name>', 'work under the maintenance lock of this owner')
    .examples('weir rebuild -p clicks --from 2026-03-01 --to 2026-03-02 --dry-run')
    .action(async (flags: RebuildOptions) => {
      const options = { ...flags, ...shell.stoppableCall() };
      await shell.show(rebuild(await shell.config(), options), ({ pipelines }) =>
        pipelines.map((each) => `${each.pipeline}: ${rebuildText(each)}`).join('\n\n'),
      );
    });
};

function rebuildText({
  from,
  to,
  before,
  after,
  left,
  firstFailure,
  version,
  dryRun,
}: RebuildReport): string {
  const records = before.rows + before.deadLetters + before.missing;
  const done = `${dryRun ? 'would rebuild' : 'rebuilt'} ${counted(records, 'record')} from ${from} to ${to}`;
  const places = ({ rows, deadLetters }: { rows: number; deadLetters: number }): string =>
    `${counted(rows, 'row')}, ${counted(deadLetters, 'dead letter')}`;
  const lines = [version === null ? done : `${done}, in version ${version}`];
  if (records > 0) {
    lines.push(`Before: ${places(before)}, ${formatCount(before.missing)} missing`);
    lines.push(`After: ${places(after)}, ${formatCount(after.skipped)} skipped`);
  }
  if (firstFailure) {
    const { offset, fault } = firstFailure;
    lines.push(`First bad record: ${partitionName(firstFailure)} offset ${offset}: ${fault.message}`);
  }
  for (const [reason, why] of Object.entries(WHY_LEFT)) {
    const count = left[reason as keyof typeof left];
    if (count > 0) lines.push(`Left ${counted(count, 'record')} ${why}`);
  }
  return lines.join('\n  ');
}
