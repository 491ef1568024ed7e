/** Loads files through a pipeline as one commit, and each file's content at most once. */
import type { PipelineConfig, SftpConfig } from '@weir/config';
import { mapLimited, WeirError } from '@weir/runtime';
import { type Environment, PipelineTable, type TableAccess } from '@weir/sink';
import type { Snapshot } from '@weir/table';
import { LoadAttempt, type Loaded, type OnProgress } from './attempt.ts';
import { LoadEntries, NewContent, wholeFile } from './new-content.ts';
import { type Content, examine } from './readers/content.ts';
import { checkRequest, configFor, dependsOnTable, isKeyed, type LoadRequest } from './request.ts';
import { Retyping } from './retyping.ts';
import type { SourceFile } from './sources/file-system.ts';
import { findFiles, openSources } from './sources/find-files.ts';

export interface LoadOptions {
  readonly pipeline: PipelineConfig;
  readonly request: LoadRequest;
  readonly access: TableAccess;
  readonly sftp?: SftpConfig | undefined;
  /** The socket of an SSH agent. */
  readonly sshAgent?: string | undefined;
  readonly standardInput: () => AsyncIterable<Uint8Array>;
  readonly onProgress?: OnProgress | undefined;
}

export interface LoadReport {
  /** `ignored` is what the mode `ignore` does to a table that exists. */
  readonly outcome: 'loaded' | 'already-loaded' | 'ignored' | 'no-files';
  readonly files: readonly string[];
  /** Those whose content the table has already. */
  readonly skippedFiles: readonly string[];
  /** Those of `files` of which it had the first rows. */
  readonly grownFiles: readonly string[];
  readonly commit?: Loaded;
}

const SUCCESS_MARKER = '_SUCCESS';
const FILES_AT_ONCE = 4;
const IGNORED: LoadReport = { outcome: 'ignored', files: [], skippedFiles: [], grownFiles: [] };

export async function loadFiles(env: Environment, options: LoadOptions): Promise<LoadReport> {
  const { pipeline, request, access } = options;
  checkRequest(pipeline, request);
  const existing = dependsOnTable(pipeline, request)
    ? await env.openTable(pipeline.table.location, access).load()
    : undefined;
  const table = new PipelineTable(configFor(pipeline, request, existing), env, access);
  if (isPreempted(table, request, await table.refresh())) return IGNORED;
  // A mistake in the config is found before any file is read.
  await table.stateOrDraft();

  const sources = openSources(env, options);
  try {
    const found = await findFiles(sources, request);
    if (found.length === 0) return { outcome: 'no-files', files: [], skippedFiles: [], grownFiles: [] };
    const contents = await examineAll(found, options.onProgress);
    const report = await loadWhatIsNew(table, contents, options);
    if (report.outcome !== 'ignored') await tidyUp(table, request);
    return report;
  } finally {
    await Promise.all([sources.close(), table.idle()]);
  }
}

/** Whether the mode leaves this table alone. Throws if it must not be there at all. */
function isPreempted(
  { config }: PipelineTable,
  { mode }: LoadRequest,
  snapshot: Snapshot | undefined,
): boolean {
  if (snapshot === undefined || mode !== 'error-if-exists')
    return snapshot !== undefined && mode === 'ignore';
  throw new WeirError('failed', 'table_exists', `The table ${config.table.location} already exists`, {
    hint: 'Nothing was loaded. To add to it, choose another --mode.',
  });
}

function examineAll(files: readonly SourceFile[], onProgress: OnProgress | undefined): Promise<Content[]> {
  const totalBytes = files.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0);
  let doneBytes = 0;
  return mapLimited(files, FILES_AT_ONCE, (file) => {
    let reached = 0;
    return examine(file, (position) => {
      doneBytes += position - reached;
      reached = position;
      onProgress?.({ phase: 'hashing', doneBytes, totalBytes, rows: 0 });
    });
  });
}

/** It starts again when a column needs a wider type, or a rival has loaded one of the files or changed the table's columns. */
async function loadWhatIsNew(
  table: PipelineTable,
  all: readonly Content[],
  options: LoadOptions,
): Promise<LoadReport> {
  const { pipeline, request, access } = options;
  const entries = new LoadEntries(pipeline, request);
  const repeats = request.force === true || request.mode === 'overwrite';
  const retyping = new Retyping(table);
  for (let retry = 0; ; ) {
    if (isPreempted(table, request, table.snapshot)) return IGNORED;
    const state = await table.stateOrDraft();
    const files = repeats
      ? all.map((content) => wholeFile(entries, content))
      : await new NewContent(entries, state.snapshot.txns, all).files(isKeyed(request.mode));
    const taken = new Set(files.map(({ content }) => content.file.name));
    const names = {
      files: [...taken],
      skippedFiles: all.map(({ file }) => file.name).filter((name) => !taken.has(name)),
      grownFiles: files.flatMap(({ content, loadedBytes }) => (loadedBytes > 0 ? content.file.name : [])),
    };
    if (files.length === 0) return { outcome: 'already-loaded', ...names };

    const attempt = new LoadAttempt(table, request, files, repeats, retyping);
    const commit = await attempt.run(state, options.onProgress);
    if (commit && 'retypes' in commit) {
      await retyping.follow(commit, state);
      continue;
    }
    if (commit)
      return { outcome: 'loaded', ...names, commit: { ...commit, retries: commit.retries + retry } };
    retyping.forget();
    if (retry++ >= access.retry.retries) {
      const message = `Other writers changed ${table.config.table.location} under this load ${retry} times`;
      throw new WeirError('transient', 'commit_contention', message, {
        hint: 'Nothing was loaded. Try again, or raise commit.retries.',
      });
    }
  }
}

/** The rows are committed, so a fault here only warns. Running the same load again finishes this work. */
async function tidyUp(table: PipelineTable, { successMarker }: LoadRequest): Promise<void> {
  try {
    await table.outbox.publishPending(table.snapshot!);
    if (successMarker) await table.retry(() => table.main.store.put(SUCCESS_MARKER, new Uint8Array()));
  } catch (error) {
    if (!(error instanceof WeirError)) throw error;
    const undone = successMarker
      ? `${SUCCESS_MARKER} is not written`
      : 'its dead letters are not published yet';
    table.logger.warn(`The load is committed, but ${undone}. ${error.message}`);
  }
}
