/** What a replay, a rebuild or a restore does to the dead-letter table: how it is staged, and the files that it changes. */

import { type Rows, valueAt } from '@weir/columns';
import { CORRECTIONS_FOLDER, type CorrectionId, correctionKey } from '@weir/ledger';
import type { EncodedFile } from '@weir/parquet';
import type { ObjectStore } from '@weir/store';
import { type DataFile, type Definition, type FileReader, readFileRows, type Snapshot } from '@weir/table';
import { DeadLetterTally, deadLetterIds, rewriteDeadLetters, rowsWhere, stagedFile } from './files.ts';

const MANIFEST_NAME = 'manifest.json';
const POSITION = ['_kafka_topic', '_kafka_partition', '_kafka_offset'];

/** A file that the dead-letter table once had, and the name of its staged copy. */
export interface CopiedFile extends Pick<DataFile, 'partitionValues' | 'modificationTime' | 'tags'> {
  readonly copy: string;
  readonly numRecords: number;
  /** Where the table may still have the very same rows. */
  readonly path: string | undefined;
}

/** Of one Kafka partition: first and last offsets, ascending, as text because JSON's numbers are not exact. */
export interface LetterSpans {
  readonly topic: string;
  readonly partition: number;
  readonly spans: readonly (readonly [string, string])[];
}

export type Correction =
  /** These are dead letters no longer. They were read from `paths`, but may have been compacted since.
   * `added` are those of items, where a whole record's has gone. */
  | {
      readonly kind: 'remove';
      readonly ids: readonly string[];
      readonly paths: readonly string[];
      readonly added?: readonly CopiedFile[];
    }
  /** The dead letters at these offsets give way to these files. */
  | { readonly kind: 'swap'; readonly removed: readonly LetterSpans[]; readonly added: readonly CopiedFile[] }
  /** These files are all the dead letters there are. */
  | { readonly kind: 'replace'; readonly files: readonly CopiedFile[] };

export interface CorrectionSite {
  /** The main table's store, where corrections are staged. */
  readonly staging: FileReader;
  readonly deadLetters: FileReader;
  readonly target: Snapshot | undefined;
  /** That of `target`, or of the table to be created. */
  readonly definition: Definition;
  upload(file: EncodedFile): Promise<DataFile>;
}

export interface FileChanges {
  readonly added: DataFile[];
  readonly removed: DataFile[];
  /** Staged files that were not there. The rest of the correction is in `added` and `removed`. */
  readonly missingKeys: string[];
}

/** Until a main commit names it, it counts for nothing. */
export function stageCorrection(main: ObjectStore, id: CorrectionId, correction: Correction): Promise<void> {
  return main.put(correctionKey(id, MANIFEST_NAME), Buffer.from(JSON.stringify(correction)));
}

export async function changesFor(id: CorrectionId, site: CorrectionSite): Promise<FileChanges> {
  const key = correctionKey(id, MANIFEST_NAME);
  const manifest = await site.staging.get(key);
  if (manifest === undefined) return { added: [], removed: [], missingKeys: [key] };
  const correction = JSON.parse(Buffer.from(manifest).toString()) as Correction;
  const live: DataFile[] = [];
  for await (const add of site.target?.liveFiles() ?? []) live.push(add);
  if (correction.kind === 'swap') return swapLetters(id, correction, live, site);
  return correction.kind === 'remove'
    ? removeLetters(id, correction, live, site)
    : replaceFiles(id, correction.files, live, site);
}

/** Deletes what can never be applied again, including what lost its race or was left by a killed process. */
export async function sweepCorrections(main: ObjectStore, appliedSequence: bigint): Promise<void> {
  const spent: string[] = [];
  for await (const { key } of main.list(CORRECTIONS_FOLDER)) {
    if (Number.parseInt(key.slice(CORRECTIONS_FOLDER.length), 10) <= appliedSequence) spent.push(key);
  }
  if (spent.length > 0) await main.delete(spent);
}

async function removeLetters(
  id: CorrectionId,
  { ids, paths, added = [] }: Extract<Correction, { kind: 'remove' }>,
  live: readonly DataFile[],
  site: CorrectionSite,
): Promise<FileChanges> {
  const changes = await addCopies(id, added, site);
  const unwanted = new DeadLetterTally(ids);
  const likely = new Set(paths);
  for (const add of live.toSorted((a, b) => Number(likely.has(b.path)) - Number(likely.has(a.path)))) {
    if (unwanted.isEmpty) break;
    if (!likely.has(add.path) && !(await holdsAny(add, unwanted, site))) continue;
    const rest = await rewriteDeadLetters(site.deadLetters, site.target!, add, (rows) => {
      const rowIds = deadLetterIds(rows);
      return rowsWhere(rows, (row) => !unwanted.take(rowIds[row]!));
    });
    changes.removed.push(add);
    if (rest !== undefined) changes.added.push(agedAs(add, await site.upload(rest)));
  }
  return changes;
}

async function holdsAny(add: DataFile, tally: DeadLetterTally, site: CorrectionSite): Promise<boolean> {
  for await (const rows of readFileRows(site.deadLetters, site.target!, add)) {
    if (deadLetterIds(rows).some((id) => tally.has(id))) return true;
  }
  return false;
}

async function replaceFiles(
  id: CorrectionId,
  files: readonly CopiedFile[],
  live: readonly DataFile[],
  site: CorrectionSite,
): Promise<FileChanges> {
  const wanted = new Set(files.map(({ path }) => path));
  const kept = new Set<string | undefined>(
    live.filter((add) => wanted.has(add.path) && !add.deletionVector).map(({ path }) => path),
  );
  const copies = files.filter(({ path }) => !kept.has(path));
  return { ...(await addCopies(id, copies, site)), removed: live.filter(({ path }) => !kept.has(path)) };
}

async function swapLetters(
  id: CorrectionId,
  { removed, added }: Extract<Correction, { kind: 'swap' }>,
  live: readonly DataFile[],
  site: CorrectionSite,
): Promise<FileChanges> {
  const changes = await addCopies(id, added, site);
  const spans = new Map(removed.map(({ topic, partition, spans }) => [`${topic}:${partition}`, spans]));
  const staying = (rows: Rows): Rows => {
    const columns = POSITION.map(
      (name) => rows.columns[rows.fields.findIndex((field) => field.name === name)]!,
    );
    return rowsWhere(rows, (row) => {
      const [topic, partition, offset] = columns.map((column) => valueAt(column, row));
      return !covers(spans.get(`${topic}:${partition}`) ?? [], offset as bigint);
    });
  };
  for (const add of live) {
    let losesAny = false;
    for await (const rows of readFileRows(site.deadLetters, site.target!, add, POSITION))
      losesAny ||= staying(rows).length < rows.length;
    if (!losesAny) continue;
    const rest = await rewriteDeadLetters(site.deadLetters, site.target!, add, staying);
    changes.removed.push(add);
    if (rest !== undefined) changes.added.push(agedAs(add, await site.upload(rest)));
  }
  return changes;
}

function covers(spans: LetterSpans['spans'], offset: bigint): boolean {
  for (let [low, high] = [0, spans.length]; low < high; ) {
    const middle = (low + high) >> 1;
    const [first, last] = spans[middle]!;
    if (offset < BigInt(first)) high = middle;
    else if (offset > BigInt(last)) low = middle + 1;
    else return true;
  }
  return false;
}

async function addCopies(
  id: CorrectionId,
  files: readonly CopiedFile[],
  site: CorrectionSite,
): Promise<FileChanges> {
  const changes: FileChanges = { added: [], removed: [], missingKeys: [] };
  for (const file of files) {
    const key = correctionKey(id, file.copy);
    const bytes = await site.staging.get(key);
    if (bytes === undefined) {
      changes.missingKeys.push(key);
      continue;
    }
    const staged = await stagedFile(site.definition, key, bytes);
    changes.added.push(agedAs(file, await site.upload({ ...staged, partitionValues: file.partitionValues })));
  }
  return changes;
}

/** Moving dead letters to another file must not make them younger: their retention goes by the file. */
function agedAs(source: Pick<DataFile, 'modificationTime' | 'tags'>, add: DataFile): DataFile {
  return { ...add, modificationTime: source.modificationTime, tags: source.tags };
}
