/** Each removes one safety rule from the source as it is bundled. The simulator must then fail. */
export interface Mutation {
  readonly name: string;
  readonly file: string;
  /** Must match exactly once. */
  readonly pattern: RegExp;
  readonly replacement: string;
  /** The model's rule that must catch it. */
  readonly caughtBy: string;
  /** The kind of run that can catch it, if only one can. */
  readonly seeds?: { readonly first: number; readonly step: number };
}

const DELTA = { first: 1, step: 7 };
const CATALOG = { first: 7, step: 7 };
const BUSY_KEYED = { first: 3, step: 60 };
const KEYED = { first: 3, step: 3 };
const REPLICA = { first: 1, step: 6 };
const UNCLEAN = { first: 5, step: 6 };
const DRIFTING = { first: 4, step: 4 };

export const MUTATIONS: readonly Mutation[] = [
  {
    name: 'offset-check',
    file: 'libs/ledger/src/offsets.ts',
    pattern: /change\.expects\.set\(offsetEntry\(pipeline, range\), [^;]*;/g,
    replacement: '',
    caughtBy: 'exactly once',
  },
  {
    name: 'rebuild-rows-gone',
    file: 'libs/operations/src/rebuild/swap.ts',
    pattern: /gone\.rows === 0 \? adds/g,
    replacement: 'true ? adds',
    caughtBy: 'one row per key',
    seeds: KEYED,
  },
  {
    name: 'rebuild-repeats',
    file: 'libs/operations/src/rebuild/survey.ts',
    pattern: /const repeats = this\.operatorRanges\(slice, 'repeat'\);/g,
    replacement: 'const repeats = [];',
    caughtBy: 'exactly once',
  },
  {
    name: 'item-selection',
    file: 'libs/rows/src/reshape/items-of.ts',
    pattern: /selection\?\.has\(index\) === false/g,
    replacement: 'selection?.has(index) === null',
    caughtBy: 'every item once',
  },
  {
    name: 'own-commit-check',
    file: 'libs/delta/src/commit/commit.ts',
    pattern: /=== this\.txnId \? 'us'/g,
    replacement: "=== this.txnId ? 'another'",
    caughtBy: 'true outcomes',
    seeds: DELTA,
  },
  {
    name: 'generation',
    file: 'libs/table/src/commit.ts',
    pattern: /, \.\.\.fences\]/g,
    replacement: ", ...(change.operation === 'OPTIMIZE' || change.txns?.has(GENERATION) ? fences : [])]",
    caughtBy: 'nothing needed is deleted',
  },
  {
    name: 'generation-in-optimize',
    file: 'libs/table/src/commit.ts',
    pattern: /, \.\.\.fences\]/g,
    replacement: ", ...(change.operation === 'OPTIMIZE' ? [] : fences)]",
    caughtBy: 'nothing needed is deleted',
  },
  {
    name: 'outbox-order',
    file: 'libs/sink/src/commit-records.ts',
    pattern: /await table\.outbox\.publishPending\([^;]*;/g,
    replacement: '',
    caughtBy: 'dead letters follow',
  },
  {
    name: 'outbox-read-order',
    file: 'libs/sink/src/outbox.ts',
    pattern: /(const target = await deadLetters\.load\(\);)\s*(const \w+ = \(?await main\.load\(\)[^;]*;)/g,
    replacement: '$2 $1',
    caughtBy: 'no needless stop',
  },
  {
    name: 'check-after-claim',
    file: 'libs/delta/src/commit/commit.ts',
    pattern: /const mayBeFreedName = [^;]*;/g,
    replacement: 'const mayBeFreedName = false;',
    caughtBy: 'true outcomes',
    seeds: DELTA,
  },
  {
    name: 'concurrent-insert',
    file: 'libs/merge/src/merge.ts',
    pattern: /partitions: this\.range\.mayBeInPartition/g,
    replacement: '',
    caughtBy: 'one row per key',
    seeds: KEYED,
  },
  {
    name: 'earlier-deletes',
    file: 'libs/table/src/edit/remove-rows.ts',
    pattern: /union\(await this\.edit\.deletedRows\(file\),/g,
    replacement: 'union(new Uint32Array(),',
    caughtBy: 'one row per key',
    seeds: KEYED,
  },
  {
    name: 'carried-deletes',
    file: 'libs/table/src/rewrite/carry-deletes.ts',
    pattern: /for \(const row of rows\) gone\.push[^;]*;/g,
    replacement: '',
    caughtBy: 'one row per key',
    seeds: KEYED,
  },
  {
    name: 'alter-read-set',
    file: 'libs/maintenance/src/alter/alter.ts',
    pattern: /wholeTable: true/g,
    replacement: '',
    caughtBy: 'every value is kept',
    seeds: DRIFTING,
  },
  {
    name: 'generation-in-alter',
    file: 'libs/table/src/commit.ts',
    pattern: /, \.\.\.fences\]/g,
    replacement: ', ...(/^(ALTER|WIDEN)/.test(change.operation) ? [] : fences)]',
    caughtBy: 'nothing needed is deleted',
    seeds: DRIFTING,
  },
  {
    name: 'remembered-deletes',
    file: 'libs/merge/src/merge.ts',
    pattern: /\[\.\.\.overtaken, /g,
    replacement: '[',
    caughtBy: 'one row per key',
    seeds: KEYED,
  },
  {
    name: 'remembered-truncate',
    file: 'libs/merge/src/merge.ts',
    pattern: /, \.\.\.this\.truncated\(state, lastWords\)/g,
    replacement: '',
    caughtBy: 'one row per key',
    seeds: REPLICA,
  },
  {
    name: 'merge-state-check',
    file: 'libs/merge/src/state/merge-state.ts',
    pattern: /\[\[MERGE_STATE, snapshot\.txns\.get\(MERGE_STATE\)\]\]/g,
    replacement: '',
    caughtBy: 'one row per key',
    seeds: KEYED,
  },
  {
    name: 'truncate-isolation',
    file: 'libs/sink/src/replica/truncates.ts',
    pattern: /isolationLevel: 'Serializable',/g,
    replacement: 'read: { files: change.read.files },',
    caughtBy: 'one row per key',
    seeds: REPLICA,
  },
  {
    name: 'echoes',
    file: 'libs/sink/src/replica/event-state.ts',
    pattern: /\? CHANGE\.echo/g,
    replacement: '? kind',
    caughtBy: 'one row per key',
    seeds: REPLICA,
  },
  {
    name: 'later-log',
    file: 'libs/formats/src/debezium/stamp.ts',
    pattern: /isOfLaterLog\(change, earlier, [^)]*\)/g,
    replacement: 'false',
    caughtBy: 'one row per key',
    seeds: REPLICA,
  },
  {
    name: 'merge-state-spared',
    file: 'libs/maintenance/src/vacuum/vacuum.ts',
    pattern: /for \(const key of await mergeStateFiles\([^;]*;/g,
    replacement: '',
    caughtBy: 'nothing needed is deleted',
    seeds: KEYED,
  },
  {
    name: 'merge-state-horizon',
    file: 'libs/maintenance/src/vacuum/needed.ts',
    pattern: /!hasState \|\|/g,
    replacement: 'true ||',
    caughtBy: 'nothing needed is deleted',
    seeds: KEYED,
  },
  {
    name: 'merge-state-restored',
    file: 'libs/ledger/src/families.ts',
    pattern: /family\('weir:merge-state'\)/g,
    replacement: "family('weir:merge-state', FORWARD_ONLY)",
    caughtBy: 'exactly once',
    seeds: KEYED,
  },
  {
    name: 'leader-epoch-check',
    file: 'libs/kafka/src/leader-runs.ts',
    pattern: /(export function divergingOffset.*\{)$/gm,
    replacement: '$1 return undefined;',
    caughtBy: 'surviving records',
    seeds: UNCLEAN,
  },
  {
    name: 'leader-epoch-stored',
    file: 'libs/sink/src/batch.ts',
    pattern: /noteLeaderRuns\(ledger, [^;]*;/g,
    replacement: '',
    caughtBy: 'surviving records',
    seeds: UNCLEAN,
  },
  {
    name: 'sealing-by-arrival',
    file: 'libs/maintenance/src/seal-state.ts',
    pattern: /this\.sealsAtMs\(file\) < throughMs/g,
    replacement: 'true',
    caughtBy: 'only sealed files',
  },
  {
    name: 'carried-into-cells',
    file: 'libs/table/src/rewrite/carry-deletes.ts',
    pattern: /placesInCells\(asRead, cellOfRow\)/g,
    replacement: 'asRead',
    caughtBy: 'one row per key',
    seeds: BUSY_KEYED,
  },
  {
    name: 'expiry-age',
    file: 'libs/maintenance/src/delete/expire-rows.ts',
    pattern: /nowMs - options\.afterMs/g,
    replacement: 'nowMs',
    caughtBy: 'only expired rows',
  },
  {
    name: 'expiry-in-ledger',
    file: 'libs/maintenance/src/delete/expire-rows.ts',
    pattern: /\.\.\.ledger,/g,
    replacement: '',
    caughtBy: 'only expired rows',
  },
  {
    name: 'iceberg-lineage',
    file: 'libs/iceberg/src/lineage.ts',
    pattern: /return 'rolled-back';/g,
    replacement: "return 'intact';",
    caughtBy: 'exactly once',
    seeds: CATALOG,
  },
  {
    name: 'iceberg-own-commit',
    file: 'libs/iceberg/src/commit/committer.ts',
    pattern: /commits\.some\(\(each\) => each\.snapshotId === snapshotId\) \|\|/g,
    replacement: 'false &&',
    caughtBy: 'true outcomes',
    seeds: CATALOG,
  },
  {
    name: 'iceberg-new-deletes',
    file: 'libs/iceberg/src/commit/conflicts.ts',
    pattern: /!isData\(entry\) && mayReach\(entry\)/g,
    replacement: 'false',
    caughtBy: 'one row per key',
    seeds: CATALOG,
  },
  {
    name: 'iceberg-vacuum-expiry',
    file: 'libs/iceberg/src/retention.ts',
    pattern: /!retained\.has\(each\) \|\|/g,
    replacement: '',
    caughtBy: 'nothing needed is deleted',
    seeds: CATALOG,
  },
];

export function mutate(source: string, { name, file, pattern, replacement }: Mutation): string {
  const matches = [...source.matchAll(pattern)].length;
  if (matches === 1) return source.replace(pattern, replacement);
  throw new Error(`The mutation ${name} no longer applies: ${pattern} matches ${file} ${matches} times`);
}
