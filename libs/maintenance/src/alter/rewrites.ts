/** The files that an alteration has written so far, kept in step with a table that others go on changing. */
import { type FieldPath, fieldsAlong, isSameName } from '@weir/columns';
import { mapLimited, WeirError } from '@weir/runtime';
import {
  carryDeletes,
  type DataFile,
  dataTimeOf,
  type EditContext,
  type FileReader,
  generationOf,
  type Input,
  identityOf,
  keyOfPath,
  liveRowsOf,
  logicalPartitionValues,
  type OrderedRewrite,
  parseStats,
  type Replacement,
  RowEdit,
  readInput,
  retryingReader,
  rewriteFiles,
  type Snapshot,
  Z_ORDER_TAG,
} from '@weir/table';
import { parquetMetadataAsync, parquetSchema, type SchemaTree } from 'hyparquet';
import { DEFAULT_TARGET_FILE_SIZE_BYTES } from '../optimize/optimize.ts';
import { byAge } from '../optimize/plan.ts';
import { Misfit } from './convert.ts';
import { continues, type Plan } from './plan.ts';
import { RESCUED, type RescuedTally } from './rescued.ts';
import { Reshaper } from './reshaper.ts';

/** Small files are rewritten together. These bound the work that is lost when another writer replaces one. */
const MAX_GROUP_BYTES = 64 << 20;
const MAX_GROUP_FILES = 1000;
const DAY_MS = 86_400_000;
const FOOTERS_AT_ONCE = 16;

interface Group {
  readonly written: OrderedRewrite;
  /** With the rows hidden that have been deleted since. */
  readonly current: Replacement;
  readonly tally: RescuedTally;
}

/** A live file, with what its statistics said. They are not kept, since they would be most of the memory. */
interface Listed {
  readonly file: DataFile;
  readonly isOutdated: boolean;
  readonly mayHaveRescued: boolean;
}

export class Rewrites {
  readonly generation: bigint;
  private reshaper: Reshaper;
  private groups: Group[] = [];
  /** By path, the files that can stay as they are. */
  private readonly kept: Map<string, RescuedTally> = new Map();
  private readonly rowCounts: Map<string, number> = new Map();
  private readonly reader: FileReader;

  constructor(
    private readonly context: EditContext & Pick<Input, 'signal'>,
    snapshot: Snapshot,
    plan: Plan,
  ) {
    this.generation = generationOf(snapshot);
    this.reshaper = new Reshaper(plan);
    this.reader = retryingReader(context.store, context.retry);
  }

  get replacement(): Replacement {
    const all = this.groups.map(({ current }) => current);
    return { sources: all.flatMap(({ sources }) => sources), adds: all.flatMap(({ adds }) => adds) };
  }

  get tally(): RescuedTally {
    const sum = this.reshaper.newTally();
    for (const { moved, left } of [...this.groups.map(({ tally }) => tally), ...this.kept.values()]) {
      sum.moved += moved;
      for (const [index, count] of left.entries()) sum.left[index]! += count;
    }
    return sum;
  }

  /** False if all must be written again. A VACUUM that has started since may have taken our files for orphans. */
  follow(snapshot: Snapshot, plan: Plan): boolean {
    if (generationOf(snapshot) !== this.generation || !continues(this.reshaper.plan, plan)) return false;
    if (!plan.before.equals(this.reshaper.plan.before)) this.reshaper = new Reshaper(plan);
    return true;
  }

  /** The files of a version that have yet to be rewritten. It stops looking once they exceed `maxBytes`. */
  async pending(snapshot: Snapshot, maxBytes: number): Promise<DataFile[]> {
    const live = new Map<string, Listed>();
    for await (const file of snapshot.liveFiles()) live.set(file.path, this.list(file));
    for (const path of this.kept.keys()) if (!live.delete(path)) this.kept.delete(path);
    const groups = await mapLimited(this.groups, FOOTERS_AT_ONCE, (group) => this.caughtUp(group, live));
    this.groups = groups.filter((group) => group !== undefined);
    for (const { path } of this.replacement.sources) live.delete(path);

    const { outdated, after } = this.reshaper.plan;
    const pending: DataFile[] = [];
    let bytes = 0;
    const add = (file: DataFile): void => {
      pending.push(file);
      bytes += file.size;
    };
    // Such a table's files need not use its names.
    const isById = after.matching === 'id';
    const others = await mapLimited([...live.values()], FOOTERS_AT_ONCE, async (listed) => {
      if (bytes > maxBytes) return [];
      const { file, isOutdated } = listed;
      if (!isOutdated && !(outdated.length > 0 && (isById || (await storesAny(this.reader, file, outdated)))))
        return listed;
      add(file);
      return [];
    });
    for (const { file, mayHaveRescued } of others.flat()) {
      if (bytes > maxBytes) break;
      const tally = mayHaveRescued ? await this.scan([file], this.filledColumns) : this.reshaper.newTally();
      if (tally.moved > 0) add(file);
      else this.kept.set(file.path, tally);
    }
    return pending;
  }

  /** Files of one partition and one day, in the order of their age. A clustered file stays by itself. */
  grouped(files: readonly DataFile[]): DataFile[][] {
    const groups: DataFile[][] = [];
    const open = new Map<string, { files: DataFile[]; bytes: number }>();
    for (const file of files.toSorted(byAge)) {
      const isClustered = file.tags?.[Z_ORDER_TAG] !== undefined;
      const values = logicalPartitionValues(this.reshaper.plan.before, file.partitionValues);
      const key = JSON.stringify([values, Math.floor(dataTimeOf(file) / DAY_MS), isClustered && file.path]);
      let group = open.get(key);
      if (!group || group.bytes + file.size > MAX_GROUP_BYTES || group.files.length === MAX_GROUP_FILES) {
        group = { files: [], bytes: 0 };
        open.set(key, group);
        groups.push(group.files);
      }
      group.files.push(file);
      group.bytes += file.size;
    }
    return groups;
  }

  async rewrite(sources: readonly DataFile[]): Promise<void> {
    const tally = this.reshaper.newTally();
    const reshape = this.reshaper.counting(tally);
    const { adds: written } = await this.withRowInErrors(sources, () =>
      rewriteFiles({
        ...this.context,
        ...this.inputOf(sources),
        generation: this.generation,
        targetFileSizeBytes: Math.max(DEFAULT_TARGET_FILE_SIZE_BYTES, 2 * sources[0]!.size),
        zOrderBy: [],
        reshape,
      }),
    );
    const order = reshape.repartitions ? undefined : sources[0]!.tags?.[Z_ORDER_TAG];
    const adds = written.map((add) =>
      order ? { ...add, tags: { ...add.tags, [Z_ORDER_TAG]: order } } : add,
    );
    const rowCounts = new Map(sources.map(({ path }) => [path, this.rowCounts.get(path) ?? Number.NaN]));
    this.groups.push({ written: { sources, adds, rowCounts }, current: { sources, adds }, tally });
  }

  /** As `rewrite`, with every check, but nothing is written. */
  async dryRun(sources: readonly DataFile[]): Promise<void> {
    const { before, after } = this.reshaper.plan;
    const partitioning = this.reshaper.plan.fields.filter(({ name }) =>
      after.partitionColumns.includes(name),
    );
    const names = new Set([...this.filledColumns, ...partitioning.flatMap(({ was }) => was ?? [])]);
    const tally = await this.scan(
      sources,
      before.fields.map(({ name }) => name).filter((name) => names.has(name)),
    );
    const current = { sources, adds: [] };
    this.groups.push({ written: { ...current, rowCounts: new Map() }, current, tally });
  }

  /** The columns that get a new type, and `_rescued`, under their old names. */
  private get filledColumns(): string[] {
    const { fields, filled } = this.reshaper.plan;
    const tops = [...filled, [RESCUED]].map(
      (path) => fields.find(({ name }) => isSameName(name, path[0]))?.was,
    );
    return [...new Set(tops.filter((name) => name !== undefined))];
  }

  private list(add: DataFile): Listed {
    const { before, outdated, outdatesAll, filled } = this.reshaper.plan;
    const file = { ...add, stats: undefined };
    const isKnown = this.rowCounts.has(add.path);
    const rowCount = liveRowsOf(add);
    if (rowCount !== undefined) this.rowCounts.set(add.path, rowCount);
    const stats = isKnown ? undefined : parseStats(add);
    const rescued = filled.length > 0 ? fieldsAlong(before.fields, [RESCUED])?.[0] : undefined;
    const nullCount = rescued && stats?.column([before.storedName(rescued)]).nullCount;
    return {
      file,
      isOutdated: outdatesAll || outdated.some((path) => stats?.column(path).nullCount !== undefined),
      mayHaveRescued: rescued !== undefined && (nullCount === undefined || nullCount !== stats?.numRecords),
    };
  }

  /** Undefined if the group must be written again. */
  private async caughtUp(group: Group, live: ReadonlyMap<string, Listed>): Promise<Group | undefined> {
    const { after, repartitions } = this.reshaper.plan;
    const left = group.written.sources.flatMap(({ path }) => live.get(path)?.file ?? []);
    if (left.map(identityOf).join() === group.current.sources.map(identityOf).join()) return group;
    const edit = new RowEdit(this.context, after, this.generation);
    if (repartitions || !edit.table.usesDeletionVectors) return undefined;
    const current = await carryDeletes(edit, group.written, left);
    return current && { ...group, current };
  }

  private scan(files: readonly DataFile[], columnNames: readonly string[]): Promise<RescuedTally> {
    return this.withRowInErrors(files, async () => {
      const tally = this.reshaper.newTally();
      const { apply } = this.reshaper.counting(tally);
      for await (const rows of readInput(this.inputOf(files), columnNames)) apply(rows);
      return tally;
    });
  }

  private inputOf(files: readonly DataFile[]): Input {
    return { ...this.context, snapshot: this.reshaper.plan.before, files, rowCounts: this.rowCounts };
  }

  /** Turns a value that would change into an error that names its row. */
  private withRowInErrors<T>(files: readonly DataFile[], work: () => Promise<T>): Promise<T> {
    return work().catch(async (error: unknown) => {
      throw error instanceof Misfit ? await this.reshaper.explain(error, this.reader, files) : error;
    });
  }
}

const FOOTER_GUESS_BYTES = 64 << 10;

/** Whether the file's footer lists any of these fields, by physical names. In doubt, it does. */
async function storesAny(reader: FileReader, file: DataFile, paths: readonly FieldPath[]): Promise<boolean> {
  const slice = async (start: number, end: number = file.size): Promise<ArrayBuffer> =>
    new Uint8Array((await reader.get(keyOfPath(reader, file.path), { start, end })) ?? []).buffer;
  try {
    const footer = await parquetMetadataAsync(
      { byteLength: file.size, slice },
      { initialFetchSize: FOOTER_GUESS_BYTES },
    );
    const { children } = parquetSchema(footer);
    return paths.some((path) =>
      children.some((node) => isSameName(node.element.name, path[0]) && leadsTo(node, path)),
    );
  } catch (error) {
    // The rewrite reads the same footer, and says what is wrong with it.
    if (error instanceof WeirError) throw error;
    return true;
  }
}

/** Lists and maps add levels, whose names differ from writer to writer, so any level may be skipped. */
function leadsTo({ element, children }: SchemaTree, path: FieldPath): boolean {
  const rest = isSameName(element.name, path[0]) ? path.slice(1) : path;
  return rest.length === 0 || children.some((child) => leadsTo(child, rest));
}
