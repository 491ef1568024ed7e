/**
 * The entries by which a table knows a file again. Tables store their hashes, so what goes into them never changes.
 * A content's entry holds the mark of the run that loaded it, so a run can tell its own commit from a rival's. A
 * name's entry holds the size that was loaded last: two loads of one growing file both swap it, so only one commits.
 */
import { hash } from 'node:crypto';
import type { PipelineConfig } from '@weir/config';
import { FAMILIES, isLoaded, type Ledger, type LedgerKey } from '@weir/ledger';
import type { Content } from './readers/content.ts';
import type { LoadRequest } from './request.ts';
import type { SourceFile, TablePart } from './sources/file-system.ts';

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
    this.flags = [request.mode, request.replaceWhere ?? null, request.key ?? null, set];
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
