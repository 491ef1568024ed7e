import { type Command, InvalidArgumentError } from 'commander';
import { examples } from '../../help.ts';
import type { Shell } from '../../shell.ts';
import type { HeadOptions } from './head.ts';
import type { OptimizeFlags } from './optimize.ts';
import type { VacuumFlags } from './vacuum.ts';

const MAX_LIMIT = 1_000_000;

type Location = string | undefined;

export function addTableCommand(parent: Command, shell: Shell): void {
  const table = parent.command('table').description('inspect or maintain any Delta table');
  const subcommand = (name: string, description: string, ...usage: string[]): Command =>
    table
      .command(name)
      .description(description)
      .argument('[location]', "a folder or s3://bucket/folder (default: the pipeline's table)")
      .addHelpText('after', examples(...usage.map((rest) => `weir table ${name} ${rest}`)));
  table.addHelpText('after', examples('weir table show ./lake/clicks', 'weir table optimize -p clicks'));

  subcommand(
    'show',
    'print the version, size, columns and properties',
    './lake/clicks',
    '-p clicks --json',
  ).action(async (location: Location) => (await import('./show.ts')).show(shell, location));

  subcommand('head', 'print a few rows', './lake/clicks', 's3://lake/clicks -n 3 --columns id,ts')
    .option('-n, --limit <rows>', 'how many', parseLimit, 10)
    .option('--columns <names>', 'only these, separated by commas', parseNames)
    .action(async (location: Location, options: HeadOptions) =>
      (await import('./head.ts')).head(shell, location, options),
    );

  subcommand('history', 'list the commits, newest first', './lake/clicks -n 5')
    .option('-n, --limit <commits>', 'how many (default: 20, or all with --json)', parseLimit)
    .action(async (location: Location, { limit }: { limit?: number }) =>
      (await import('./history.ts')).history(shell, location, limit),
    );

  subcommand(
    'optimize',
    'compact small files',
    './lake/clicks',
    `./lake/clicks --where "day < '2026-03-01'" --z-order-by user_id,url`,
  )
    .option('--where <condition>', 'only the partitions that meet it')
    .option('--target-file-size <size>', "the size to aim for (default: the pipeline's, or 256MiB)")
    .option('--z-order-by <names>', 'cluster rows by these columns, separated by commas', parseNames)
    .option('--dry-run', 'report what would be compacted')
    .action(async (location: Location, flags: OptimizeFlags) =>
      (await import('./optimize.ts')).optimize(shell, location, flags),
    );

  subcommand(
    'vacuum',
    'delete files that no retained version needs',
    './lake/clicks --dry-run',
    './lake/clicks --retain 1h --force',
  )
    .option(
      '--retain <duration>',
      "keep what was needed this long ago (default: the table's retention, usually 7d)",
    )
    .option('--force', "allow a retention below the table's")
    .option('--dry-run', 'list what would be deleted')
    .action(async (location: Location, flags: VacuumFlags) =>
      (await import('./vacuum.ts')).vacuum(shell, location, flags),
    );
}

function parseLimit(text: string): number {
  if (/^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= MAX_LIMIT) return Number(text);
  throw new InvalidArgumentError(`Expected a whole number from 1 to ${MAX_LIMIT}.`);
}

function parseNames(text: string, earlier: readonly string[] = []): string[] {
  const names = text.split(',').map((name) => name.trim());
  if (names.includes('')) throw new InvalidArgumentError('Expected column names separated by commas.');
  return [...earlier, ...names];
}
