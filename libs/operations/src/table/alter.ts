import { fieldsAlong, formatFieldPath, parseColumnType, parseFieldPath } from '@weir/columns';
import { partitionTermsOf, type WeirConfig } from '@weir/config';
import type { Alteration, AlterCounts, AlterOutcome } from '@weir/maintenance';
import { planRows } from '@weir/rows';
import { formatSize, WeirError } from '@weir/runtime';
import { alterColumns, settleSourceChange } from '@weir/sink';
import type { Snapshot } from '@weir/table';
import { badFlag } from '../system.ts';
import { configChanges } from './alter-config.ts';
import { type ChangeOptions, withTarget } from './target.ts';

export interface AlterOptions extends ChangeOptions {
  /** Each is `COLUMN=TYPE`. */
  readonly type?: readonly string[] | undefined;
  /** Each is `OLD=NEW`. */
  readonly rename?: readonly string[] | undefined;
  /** For a column that becomes binary: the stored text is its own bytes, not base64. */
  readonly utf8?: boolean | undefined;
  readonly drop?: readonly string[] | undefined;
  readonly partitionBy?: readonly string[] | undefined;
  readonly key?: readonly string[] | undefined;
}

export interface AlterReport extends Omit<AlterCounts, 'stillRescued'> {
  readonly altered: boolean;
  readonly version: number;
  readonly stillRescued: readonly { readonly column: string; readonly count: number }[];
  /** What must now change in the config, or its pipeline stops. */
  readonly changeConfig: readonly string[];
  readonly dryRun: boolean;
}

const NOTHING: AlterCounts = {
  filesRemoved: 0,
  filesAdded: 0,
  bytesRemoved: 0,
  bytesAdded: 0,
  valuesMoved: 0,
  stillRescued: [],
};

export async function alter(config: WeirConfig | undefined, options: AlterOptions): Promise<AlterReport> {
  const { dryRun = false } = options;
  const stated = alterationOf(options);
  return withTarget(config, options, 'write', async ({ table, snapshot, pipeline, maintenance }) => {
    const alteration = expecting(stated, snapshot);
    const alterBy = (wanted: Alteration): Promise<AlterOutcome> =>
      alterColumns(table, wanted, {
        ...maintenance,
        dryRun,
        compression: pipeline?.table.compression,
        onProgress: ({ bytesDone, bytesTotal }) =>
          options.onProgress?.(
            `${formatSize(bytesDone)} of ${formatSize(bytesTotal)} ${dryRun ? 'checked' : 'rewritten'}`,
          ),
      });
    let changeConfig: string[] = [];
    const checkedAlter = (wanted: Alteration): Promise<AlterOutcome> => {
      changeConfig = pipeline ? configChanges(pipeline, snapshot, wanted) : [];
      return alterBy(wanted);
    };
    const planOf = pipeline && (() => planRows(pipeline, snapshot));
    const outcome =
      (await settleSourceChange(snapshot, planOf, alteration, checkedAlter)) ??
      (await checkedAlter(alteration));
    if (outcome.kind === 'unchanged' && outcome.isOvertaken) {
      const message = 'Another process changed the columns meanwhile, so nothing was altered';
      throw new WeirError('failed', 'altered_meanwhile', message, {
        hint: 'See weir table show, and run the command again if it is still wanted.',
      });
    }

    const isAltered = outcome.kind === 'altered';
    const { filesRemoved, filesAdded, bytesRemoved, bytesAdded, valuesMoved, stillRescued } = isAltered
      ? outcome
      : NOTHING;
    return {
      altered: isAltered,
      version: outcome.snapshot.version,
      ...{ filesRemoved, filesAdded, bytesRemoved, bytesAdded, valuesMoved },
      stillRescued: stillRescued
        .filter(({ count }) => count > 0)
        .map(({ path, count }) => ({ column: formatFieldPath(path), count })),
      changeConfig,
      dryRun,
    };
  });
}

function alterationOf({
  type = [],
  rename = [],
  drop = [],
  partitionBy,
  key,
  utf8,
}: AlterOptions): Alteration {
  if (type.length + rename.length + drop.length === 0 && !partitionBy && !key) {
    throw new WeirError('usage', 'nothing_to_alter', 'Nothing to alter is named', {
      hint: 'Give --type, --rename, --drop, --key or --partition-by.',
    });
  }
  return {
    types: type.map((text) => {
      const [column, name] = halvesOf(text, '--type', 'COLUMN=TYPE');
      return { path: parseFieldPath(column), type: parseColumnType(name), isUtf8: utf8 };
    }),
    renames: rename.map((text) => {
      const [path, renamed] = halvesOf(text, '--rename', 'OLD=NEW').map(parseFieldPath);
      const parent = (names: readonly string[]): string => formatFieldPath(names.slice(0, -1)).toLowerCase();
      if (renamed!.length === 1 || parent(renamed!) === parent(path!))
        return { path: path!, name: renamed!.at(-1)! };
      throw new WeirError('usage', 'bad_flag', `--rename ${text} would move the field to another struct`, {
        hint: 'Write a name that holds a dot in backticks.',
      });
    }),
    drops: drop.map(parseFieldPath),
    partitionBy: partitionBy && partitionTermsOf(partitionBy),
    key,
  };
}

/** At the first `=` outside backticks. */
function halvesOf(text: string, flag: string, form: string): [string, string] {
  const [, left, right] = /^((?:`[^`]*`|[^`=])+)=(.+)$/s.exec(text) ?? [];
  if (left && right) return [left.trim(), right.trim()];
  throw badFlag('bad_flag', flag, text, form);
}

/** An ingester may widen a column while this runs, and that must not be undone unseen. */
function expecting(alteration: Alteration, { fields }: Snapshot): Alteration {
  const types = alteration.types?.map((each) => ({
    ...each,
    from: fieldsAlong(fields, each.path)?.at(-1)?.type,
  }));
  return { ...alteration, types };
}
