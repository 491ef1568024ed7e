import { didYouMean, type PipelineConfig, parseEncoding } from '@weir/config';
import type { LoadRequest, SaveMode } from '@weir/loads';
import { WeirError } from '@weir/runtime';

export interface LoadFlags {
  readonly mode?: string;
  readonly replaceWhere?: string;
  readonly set?: readonly string[];
  readonly key?: string;
  readonly encoding?: string;
  readonly force?: boolean;
  readonly allowNoFiles?: boolean;
  readonly successMarker?: boolean;
}

const MODES: readonly SaveMode[] = ['append', 'dedupe', 'upsert', 'overwrite', 'error-if-exists', 'ignore'];

export function requestOf(
  sources: readonly string[],
  flags: LoadFlags,
  { write }: PipelineConfig,
): LoadRequest {
  return {
    ...flags,
    sources,
    mode: flags.mode === undefined ? write.mode : parseMode(flags.mode),
    set: parseSet(flags.set ?? []),
    key: flags.key?.split(',').map((name) => name.trim()),
    encoding: flags.encoding === undefined ? undefined : knownEncoding(flags.encoding),
  };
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
  throw new WeirError(
    'usage',
    'bad_mode',
    `There is no mode ${JSON.stringify(text)}${didYouMean(text, MODES)}`,
    {
      hint: `The modes: ${MODES.join(', ')}.`,
    },
  );
}

function parseSet(pairs: readonly string[]): Map<string, string> {
  const values = new Map<string, string>();
  for (const pair of pairs) {
    const [, name, value] = /^\s*([^=]*[^=\s])\s*=(.*)$/s.exec(pair) ?? [];
    if (name === undefined)
      throw new WeirError('usage', 'bad_flags', `--set takes COLUMN=VALUE, not ${JSON.stringify(pair)}`);
    if ([...values.keys()].some((other) => other.toLowerCase() === name.toLowerCase()))
      throw new WeirError('usage', 'bad_flags', `--set names ${name} twice`);
    values.set(name, value!);
  }
  return values;
}
