import {
  didYouMean,
  type PipelineConfig,
  parseEncoding,
  selectorOf,
  selectPipelines,
  type WeirConfig,
} from '@weir/config';
import { type LoadProgress, type LoadReport, type LoadRequest, loadFiles, type SaveMode } from '@weir/loads';
import { assertNotAborted, type CallOptions, withSystem } from '@weir/operations';
import { WeirError } from '@weir/runtime';

const MODES: readonly SaveMode[] = ['append', 'dedupe', 'upsert', 'overwrite', 'error-if-exists', 'ignore'];

export interface LoadOptions extends CallOptions, Omit<LoadRequest, 'sources' | 'mode' | 'set'> {
  /** Paths, folders, globs, `s3://` or `sftp://` URLs, or `-` for standard input. */
  readonly files: readonly string[];
  /** By default, `write.mode`. */
  readonly mode?: SaveMode | undefined;
  /** The text of a value that these columns get in every row. */
  readonly set?: Map<string, string> | Readonly<Record<string, string>> | undefined;
  readonly onProgress?: ((progress: LoadProgress) => void) | undefined;
}

export interface LoadResult extends LoadReport {
  readonly pipeline: string;
  readonly location: string;
  readonly mode: SaveMode;
}

/** Loads files through a pipeline, as one commit. */
export async function load(config: WeirConfig, options: LoadOptions): Promise<LoadResult> {
  const { files, set = {}, encoding } = options;
  const pipeline = onePipeline(config, options.pipeline);
  const mode = options.mode === undefined ? pipeline.write.mode : parseMode(options.mode);
  const request = {
    ...options,
    sources: files,
    mode,
    set: set instanceof Map ? set : new Map(Object.entries(set)),
    encoding: encoding === undefined ? undefined : knownEncoding(encoding),
  };
  return withSystem(config, options, 'feed', async ({ env, signal, access }) => {
    assertNotAborted(signal);
    const report = await loadFiles(env, {
      pipeline,
      request,
      access: access(pipeline.commit),
      sftp: config.storage.sftp,
      sshAgent: process.env.SSH_AUTH_SOCK || undefined,
      standardInput: () => process.stdin,
      // All progress comes before the commit, so stopping here leaves the table as it was.
      onProgress: (progress) => {
        options.onProgress?.(progress);
        assertNotAborted(signal);
      },
    });
    return { pipeline: selectorOf(pipeline), location: pipeline.table.location, mode, ...report };
  });
}

function onePipeline(config: WeirConfig, name: string | undefined): PipelineConfig {
  const pipelines = selectPipelines(config, name);
  if (pipelines.length === 1) return pipelines[0]!;
  const message = `${config.origin} has several pipelines, and a load goes through one`;
  throw new WeirError('usage', 'pipeline_not_chosen', message, {
    hint: `Choose with -p: ${pipelines.map((pipeline) => pipeline.name).join(', ')}.`,
  });
}

function knownEncoding(label: string): string {
  const encoding = parseEncoding(label);
  if (encoding) return encoding;
  throw new WeirError('usage', 'bad_flags', `There is no encoding ${JSON.stringify(label)}`, {
    hint: 'Some that there are: utf-8, utf-16le, windows-1252, windows-1250, iso-8859-15, shift_jis, gbk.',
  });
}

/** Spark's spellings work too: `ErrorIfExists`, `errorifexists` and `error`. */
function parseMode(text: string): SaveMode {
  const folded = text
    .toLowerCase()
    .replaceAll('-', '')
    .replace(/^error$/, 'errorifexists');
  const mode = MODES.find((each) => each.replaceAll('-', '') === folded);
  if (mode) return mode;
  const message = `There is no mode ${JSON.stringify(text)}${didYouMean(text, MODES)}`;
  throw new WeirError('usage', 'bad_mode', message, {
    hint: `The modes: ${MODES.join(', ')}.`,
  });
}
