/** Which of a load's files the table lacks, and for one that has grown, how much of it the table has. */
import { createHash, hash } from 'node:crypto';
import { concealKeys, type PipelineConfig } from '@weir/config';
import { FAMILIES, isLoaded, type Ledger, type LedgerKey } from '@weir/ledger';
import { WeirError } from '@weir/runtime';
import { type Content, chunksBefore, isParquet } from './readers/content.ts';
import type { LoadRequest } from './request.ts';
import type { SourceFile, TablePart } from './sources/file-system.ts';

export interface LoadFile {
  readonly content: Content;
  /** The `txn` that says whether it is loaded. */
  readonly entry: LedgerKey;
  /** The `txn` that says what size of it was loaded last. */
  readonly nameEntry: LedgerKey | undefined;
  /** The table has the rows in so many of its first bytes. */
  readonly loadedBytes: number;
}

const CR = 0x0d;
const LF = 0x0a;
/** What follows the last element of a JSON array, and moves when the array grows. */
const ARRAY_ENDS = [']', ']\n', '\n]', '\n]\n', ']\r\n', '\r\n]', '\r\n]\r\n'];

export function wholeFile(entries: LoadEntries, content: Content): LoadFile {
  return { content, entry: entries.of(content), nameEntry: entries.ofName(content.file), loadedBytes: 0 };
}

/** A start of a file, which with `ending` after it may be all that the file once was. */
interface Start {
  readonly end: number;
  readonly ending: string;
  readonly digest: string;
  readonly isWholeRows: boolean;
  /** Whether a file of about that size is recorded. */
  readonly isSized: boolean;
}

function isLineEnd(byte: number | undefined): boolean {
  return byte === LF || byte === CR;
}

/** The starts that have one of these sizes, and with `hasUnsized` all that end where a line does. */
async function* startsOf(content: Content, { sizes, hasUnsized }: LoadedSizes): AsyncGenerator<Start[]> {
  const isArray = /^(\xef\xbb\xbf)?\s*\[\s*(\{|$)/.test(content.head.toString('latin1'));
  const endings = isArray ? ARRAY_ENDS : [''];
  const ends = [...new Set(sizes.flatMap((size) => endings.map(({ length }) => size - length)))]
    .filter((end) => end > 0 && end < content.sizeBytes)
    .sort((a, b) => a - b);
  if (ends.length === 0 && !hasUnsized) return;
  const hash = createHash('sha256');
  let [position, next] = [0, 0];
  let last: number | undefined;
  let beforeLast: number | undefined;
  for await (const chunk of chunksBefore(content, hasUnsized ? content.sizeBytes : ends.at(-1)! + 2)) {
    const starts: Start[] = [];
    let hashed = 0;
    for (let at = 0; at < chunk.length; at++) {
      const byte = chunk[at]!;
      const isSized = position + at === ends[next];
      // In UTF-16, a line end has a zero byte beside it.
      const isWholeRows = isArray
        ? last === 0x7d && byte === 0x2c
        : isLineEnd(last || beforeLast) || isLineEnd(byte || chunk[at + 1]);
      [beforeLast, last] = [last, byte];
      if (isSized) next++;
      else if (!hasUnsized || !isWholeRows) continue;
      hash.update(chunk.subarray(hashed, at));
      hashed = at;
      for (const ending of endings)
        starts.push({
          end: position + at,
          ending,
          digest: (ending ? hash.copy().update(ending) : hash.copy()).digest('hex'),
          isWholeRows,
          isSized,
        });
    }
    hash.update(chunk.subarray(hashed));
    position += chunk.length;
    yield starts;
  }
}

export class NewContent {
  private readonly sizes: LoadedSizes;
  private readonly digests: ReadonlySet<string>;

  constructor(
    private readonly entries: LoadEntries,
    private readonly txns: Ledger,
    private readonly contents: readonly Content[],
  ) {
    this.sizes = entries.loadedSizes(txns);
    this.digests = new Set(contents.map(({ digest }) => digest));
  }

  /** `isKeyed` says that a row which is loaded again does no harm. */
  async files(isKeyed: boolean): Promise<LoadFile[]> {
    const { entries, txns } = this;
    const seen = new Set<string>();
    const checkedTables = new Set<string>();
    const files: LoadFile[] = [];
    for (const content of this.contents) {
      const file = wholeFile(entries, content);
      if (seen.has(file.entry) || isLoaded(txns, file.entry)) continue;
      seen.add(file.entry);
      // Of equal files in folders such as `region=eu` and `region=us`, format version 1 loaded only the first.
      const unsized = entries.unsized(content);
      if (!seen.has(unsized) && isLoaded(txns, unsized)) {
        seen.add(unsized);
        continue;
      }
      const { table } = content.file;
      if (table && !isKeyed && !checkedTables.has(table.store.location)) {
        checkedTables.add(table.store.location);
        await this.assertOnlyAppended(table);
      }
      files.push(isParquet(content.head) ? file : { ...file, loadedBytes: await this.loadedBytesOf(file) });
    }
    return files;
  }

  /** The longest start of the file that was loaded as a whole file, under this name or another. */
  private async loadedBytesOf({ content, nameEntry }: LoadFile): Promise<number> {
    const { entries, txns } = this;
    const { file } = content;
    const lastSize = Number((nameEntry && txns.get(nameEntry)) ?? -1);
    let longest: Start | undefined;
    for await (const starts of startsOf(content, this.sizes)) {
      for (const start of starts) {
        const earlier = { file, digest: start.digest, sizeBytes: start.end + start.ending.length };
        // A shorter file that lies beside it is another file, which merely begins alike.
        const mayBeIt =
          earlier.sizeBytes === lastSize || (start.isWholeRows && !this.digests.has(start.digest));
        const wasLoaded =
          (start.isSized && isLoaded(txns, entries.of(earlier))) ||
          (this.sizes.hasUnsized && isLoaded(txns, entries.unsized(earlier)));
        if (mayBeIt && wasLoaded) longest = start;
      }
    }
    if (!longest || longest.isWholeRows || longest.ending) return longest?.end ?? 0;
    const message = `${file.name} was loaded when it had ${longest.end} bytes, and what was its last row has grown since`;
    throw new WeirError('failed', 'row_has_grown', message, {
      hint: 'Nothing was loaded. Delete the rows that came from this file, with weir table delete, and load it with --force.',
    });
  }

  /** A table that rewrites a file puts rows that were loaded into one that was not. */
  private async assertOnlyAppended(part: TablePart): Promise<void> {
    const { entries, txns } = this;
    const gone = new Set(entries.loadedFrom(txns, part));
    for await (const add of part.snapshot.liveFiles()) gone.delete(entries.ofTablePart({ ...part, add }));
    if (gone.size === 0) return;
    const message = `The Delta table ${part.store.location} has deleted or rewritten rows since it was loaded, so its new rows cannot be told from the others`;
    throw new WeirError('failed', 'source_rewritten', message, {
      hint: 'Nothing was loaded. Use --mode overwrite --replace-where CONDITION, or a mode with a key.',
    });
  }
}

// The entries by which a table knows a file again. Tables store their hashes, so what goes into them never changes.
// A content's entry holds the id of the attempt that loaded it, so an attempt can tell its commit from a rival's. A
// name's entry holds the size that was loaded last: two loads of one growing file both swap it, so only one commits.

function hashOf(...parts: unknown[]): string {
  return hash('sha256', JSON.stringify(parts)).slice(0, 32);
}

export class LoadEntries {
  private readonly pipeline: string;
  private readonly flags: readonly unknown[];
  private readonly readsFileName: boolean;

  constructor(pipeline: PipelineConfig, request: LoadRequest) {
    const set = [...(request.set ?? [])].map(([name, value]) => [name.toLowerCase(), value]).sort();
    this.pipeline = pipeline.name;
    const where = request.replaceWhere && concealKeys(request.replaceWhere).text;
    this.flags = [request.mode, where ?? null, request.key ?? null, set];
    this.readsFileName = readsFileName(pipeline);
  }

  of({ file, digest, sizeBytes }: Pick<Content, 'file' | 'digest' | 'sizeBytes'>): LedgerKey {
    if (file.table) return this.ofTablePart(file.table);
    const name = this.readsFileName ? file.name : null;
    const hash = hashOf(digest, name, ...this.flags, [...(file.folderValues ?? [])].sort());
    return FAMILIES.loadedContent.key({ pipeline: this.pipeline, hash, size: sizeBytes });
  }

  /** The entry of format version 1, which knew neither sizes nor folders. */
  unsized({ file, digest }: Pick<Content, 'file' | 'digest'>): LedgerKey {
    const hash = hashOf(digest, this.readsFileName ? file.name : null, ...this.flags);
    return FAMILIES.loadedUnsized.key({ pipeline: this.pipeline, hash });
  }

  /** Undefined where the name does not stand for one file that may grow. */
  ofName({ name, revision, table }: SourceFile): LedgerKey | undefined {
    if (table || revision === '') return undefined;
    return FAMILIES.loadedName.key({ pipeline: this.pipeline, hash: hashOf(name, ...this.flags) });
  }

  ofTablePart(part: TablePart): LedgerKey {
    const { path, deletionVector: vector } = part.add;
    const hash = hashOf(path, vector?.pathOrInlineDv ?? null, vector?.offset ?? null);
    return FAMILIES.loadedTableFile.key({ ...this.tableOf(part), hash });
  }

  /** Those of all the files that have been loaded from the same table. */
  loadedFrom(txns: Ledger, part: TablePart): LedgerKey[] {
    const entries = FAMILIES.loadedTableFile.entriesIn(txns, this.tableOf(part));
    return entries.map(({ key }) => key).filter((key) => isLoaded(txns, key));
  }

  /** The sizes of all that the pipeline has loaded, and whether it has loaded anything of unrecorded size. */
  loadedSizes(txns: Ledger): LoadedSizes {
    const { pipeline } = this;
    const sized = FAMILIES.loadedContent
      .entriesIn(txns, { pipeline })
      .filter(({ key }) => isLoaded(txns, key));
    return {
      sizes: [...new Set(sized.map(({ parts }) => Number(parts.size)))].sort((a, b) => a - b),
      hasUnsized: FAMILIES.loadedUnsized.entriesIn(txns, { pipeline }).some(({ key }) => isLoaded(txns, key)),
    };
  }

  private tableOf({ snapshot }: TablePart): { pipeline: string; table: string } {
    return { pipeline: this.pipeline, table: hashOf(snapshot.id, ...this.flags) };
  }
}

export interface LoadedSizes {
  /** Ascending. */
  readonly sizes: readonly number[];
  readonly hasUnsized: boolean;
}

/** Then equal bytes under two names give different rows, as for two customers. */
function readsFileName({ table, filter, checks, write }: PipelineConfig): boolean {
  const columns = (table.columns ?? []).map(({ from }) => from);
  const expressions = [...columns, filter, write.deleteWhen, ...checks.map(({ condition }) => condition)];
  return expressions.some((expression) => /\$file\b/i.test(expression?.text ?? ''));
}
