import {
  alterTable,
  deleteRows,
  formatValueAsJson,
  type HeadOptions,
  headTable,
  lockTable,
  optimizeTable,
  restoreTable,
  setTableProperties,
  showTable,
  tableHistory,
  unlockTable,
  vacuumTable,
  type WeirConfig,
  WeirError,
} from '@weir/weir';
import { InvalidArgumentError } from 'commander';
import { type Command, collect } from '../command.ts';
import type { Shell } from '../shell.ts';
import { formatRows } from '../text-table.ts';
import {
  alterText,
  commitJson,
  deleteText,
  historyText,
  optimizeText,
  restoreText,
  summaryText,
  vacuumText,
} from './table-text.ts';

const MAX_LIMIT = 1_000_000;
const DEFAULT_HISTORY_LIMIT = 20;
const READ_ONLY = new Set(['show', 'head', 'history']);

type Location = string | undefined;

export function addTableCommand(parent: Command, shell: Shell): void {
  const table = parent.command('table').description('inspect or maintain any Delta or Iceberg table');
  const config = (): Promise<WeirConfig | undefined> =>
    shell.options.pipeline === undefined ? shell.optionalConfig() : shell.config();
  const subcommand = (name: string, description: string, ...usage: string[]): Command =>
    table
      .command(name)
      .description(description)
      .argument('[location]', "a folder or s3://bucket/folder (default: the pipeline's table)")
      .examples(...usage.map((rest) => `weir table ${name} ${rest}`));
  /** The action of a subcommand that makes one change, which a signal can stop, and shows the report. */
  const changing =
    <Flags, T>(
      call: (config: WeirConfig | undefined, options: Flags) => Promise<T>,
      toText: (report: T, dryRun: boolean) => string,
      toJson: (report: T, dryRun: boolean) => unknown = (report) => report,
    ) =>
    async (location: Location, flags: Flags & { dryRun?: boolean }): Promise<void> => {
      const options = { ...flags, ...shell.stoppableCall(), location };
      const dryRun = flags.dryRun === true;
      await shell.show(
        call(await config(), options),
        (report) => toText(report, dryRun),
        (report) => toJson(report, dryRun),
      );
    };
  table.examples('weir table show ./lake/clicks', 'weir table optimize -p clicks');

  subcommand(
    'show',
    'print the version, size, columns and properties',
    './lake/clicks',
    '-p clicks --json',
  ).action(async (location: Location) =>
    shell.show(
      showTable(await config(), { ...shell.call, location }),
      summaryText,
      ({ protocolText, ...rest }) => rest,
    ),
  );

  subcommand('head', 'print a few rows', './lake/clicks', 's3://lake/clicks -n 3 --columns id,ts')
    .option('-n, --limit <rows>', 'how many', parseLimit, 10)
    .option('--columns <names>', 'only these, separated by commas', parseNames)
    .option('--where <condition>', 'only the rows that meet it')
    .action(async (location: Location, flags: HeadOptions) => {
      const { fields, rows } = await headTable(await config(), { ...flags, ...shell.call, location });
      if (shell.options.json)
        shell.print(`[${rows.map((row) => formatValueAsJson({ kind: 'struct', fields }, row)).join(',')}]`);
      else shell.print(formatRows(fields, rows) + (rows.length === 0 ? '\n(no rows)' : ''));
    });

  subcommand('history', 'list the commits, newest first', './lake/clicks -n 5')
    .option('-n, --limit <commits>', 'how many (default: 20, or all with --json)', parseLimit)
    .action(async (location: Location, flags: { limit?: number }) => {
      const limit = flags.limit ?? (shell.options.json ? undefined : DEFAULT_HISTORY_LIMIT);
      const { entries, hasMore } = await tableHistory(await config(), { ...shell.call, location, limit });
      const more = hasMore && flags.limit === undefined ? '\n(--limit shows earlier versions)' : '';
      shell.report(entries.map(commitJson), () => historyText(entries) + more);
    });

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
    .action(
      changing(optimizeTable, optimizeText, (report, dryRun) => ({
        ...report,
        partitions: report.partitions.map(({ error, ...rest }) => ({
          ...rest,
          error: error?.message ?? null,
        })),
        dryRun,
      })),
    );

  subcommand(
    'alter',
    'retype, rename or drop columns, or change the key or the partitioning',
    './lake/clicks --type price=double --dry-run',
    './lake/clicks --rename uid=user_id --drop device.serial',
    './lake/clicks --partition-by day,country',
  )
    .option('--type <COLUMN=TYPE>', 'also takes in its values from _rescued; may be repeated', collect)
    .option('--utf8', 'with --type COLUMN=binary: the stored text is its own bytes, not base64')
    .option('--rename <OLD=NEW>', 'may be repeated', collect)
    .option('--drop <column>', 'may be repeated', collect)
    .option('--key <names>', 'the columns that identify a row from now on, separated by commas', parseNames)
    .option('--partition-by <names>', 'separated by commas; "" for none', (text, earlier?: string[]) =>
      text === '' ? [] : parseNames(text, earlier),
    )
    .option('--dry-run', 'check the values, and report what would be rewritten')
    .action(changing(alterTable, alterText));

  subcommand(
    'delete',
    'delete the rows that meet a condition',
    `./lake/clicks --where "day < '2026-03-01'"`,
    `./lake/clicks --where "user_id = 42" --dry-run`,
  )
    .requiredOption('--where <condition>', 'which rows; true for all of them')
    .option('--dry-run', 'count the rows that would be deleted')
    .action(changing(deleteRows, deleteText, (report, dryRun) => ({ ...report, dryRun })));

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
    .action(changing(vacuumTable, vacuumText));

  subcommand(
    'set',
    'set or unset table properties',
    './lake/clicks delta.checkpointInterval=50',
    './lake/clicks --unset delta.setTransactionRetentionDuration',
  )
    .argument('[KEY=VALUE...]', 'the properties to set')
    .option('--unset <key>', 'remove this property; may be repeated', parseNames)
    .action(async (first: Location, rest: string[], { unset }: { unset?: string[] }) => {
      // A location may be left out, and may itself hold an equals sign.
      const isPair = first !== undefined && /^[^=/\\]*=/.test(first);
      const set = (isPair ? [first, ...rest] : rest).map(parsePair);
      const options = { ...shell.stoppableCall(), location: isPair ? undefined : first, set, unset };
      await shell.show(setTableProperties(await config(), options), ({ version }) =>
        version === null ? 'The table has those properties already.' : `Committed version ${version}.`,
      );
    });

  subcommand(
    'lock',
    "keep Weir's other processes from changing the table",
    './lake/clicks --owner ana --reason backfill --for 1h',
  )
    .requiredOption('--reason <text>', 'what paused processes will say')
    .option('--for <duration>', 'let the lock run out (default: it holds until unlocked)')
    .action(
      changing(
        lockTable,
        (lock) => `${lock.location} is locked by ${lock.owner} until ${lock.until ?? 'it is unlocked'}.`,
      ),
    );

  subcommand('unlock', "release the lock, or with --owner only that owner's", './lake/clicks').action(
    changing(unlockTable, (lock) =>
      lock.owner === null
        ? `${lock.location} is not locked.`
        : `Released the lock of ${lock.owner} on ${lock.location}.`,
    ),
  );

  subcommand(
    'restore',
    'take rows, offsets and dead letters back to a version',
    './lake/clicks --version 41 --dry-run',
  )
    .requiredOption('--version <number>', 'as weir table history shows it', parseVersion)
    .option('--dry-run', 'check, and report what would change')
    .option(
      '--brokers <host:port,...>',
      "the Kafka that must be able to refill the rows (default: the config's)",
    )
    .option('--force', 'restore even if Kafka cannot refill the rows, or cannot be asked')
    .action(changing(restoreTable, restoreText));

  for (const command of table.commands.filter((each) => !READ_ONLY.has(each.name()))) {
    command.option('--owner <name>', 'act as this owner of a maintenance lock (default: $WEIR_LOCK_OWNER)');
  }
}

function parseVersion(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Expected a version number.');
}

export function parseLimit(text: string): number {
  if (/^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= MAX_LIMIT) return Number(text);
  throw new InvalidArgumentError(`Expected a whole number from 1 to ${MAX_LIMIT}.`);
}

function parseNames(text: string, earlier: readonly string[] = []): string[] {
  const names = text.split(',').map((name) => name.trim());
  if (names.includes('')) throw new InvalidArgumentError('Expected column names separated by commas.');
  return [...earlier, ...names];
}

function parsePair(pair: string): readonly [string, string] {
  const [, key, value] = /^([^=\s]+)=(.*)$/s.exec(pair) ?? [];
  if (key === undefined || value === undefined)
    throw new WeirError('usage', 'bad_arguments', `"${pair}" is not KEY=VALUE`);
  return [key, value];
}
