import { isUtf8 } from 'node:buffer';
import { type DeadLetter, listDeadLetters, openTablePair } from '@weir/operations';
import { formatCount } from '../../output/amounts.ts';
import { formatTable } from '../../output/text-table.ts';
import { READING_RETRY } from '../../pipeline-tables.ts';
import type { Shell } from '../../shell.ts';
import { counted } from '../table/wording.ts';
import { reportEachTable } from './each-table.ts';

const MAX_VALUE_CHARACTERS = 60;

export interface ListFlags {
  readonly where?: string;
  readonly limit: number;
}

/** Text where the bytes are UTF-8. */
type Content = string | { readonly base64: string } | null;

interface ShownLetter extends Pick<DeadLetter, 'topic' | 'partition' | 'offset' | 'errorCode' | 'error'> {
  readonly timestamp: string | null;
  readonly key: Content;
  readonly value: Content;
  readonly headers: readonly { readonly key: string; readonly value: Content }[];
}

interface Listing {
  readonly count: number;
  readonly countByCode: Readonly<Record<string, number>>;
  readonly deadLetters: readonly ShownLetter[];
}

export function list(shell: Shell, flags: ListFlags): Promise<void> {
  return reportEachTable<Listing>(
    shell,
    async (env, pipeline) => {
      const tables = openTablePair(env, pipeline.table.location, {
        retry: READING_RETRY,
        logger: shell.logger,
      });
      const { letters, ...counts } = await listDeadLetters(tables, pipeline, flags);
      return { ...counts, deadLetters: letters.map(shown) };
    },
    listingText,
  );
}

function shown(letter: DeadLetter): ShownLetter {
  const { topic, partition, offset, timestampMs, errorCode, error } = letter;
  return {
    topic,
    partition,
    offset,
    timestamp: timestampMs === null ? null : new Date(timestampMs).toISOString(),
    errorCode,
    error,
    key: contentOf(letter.key),
    value: contentOf(letter.value),
    headers: letter.headers.map(({ key, value }) => ({ key, value: contentOf(value) })),
  };
}

function contentOf(bytes: Uint8Array | null): Content {
  if (bytes === null) return null;
  return isUtf8(bytes) ? Buffer.from(bytes).toString() : { base64: Buffer.from(bytes).toString('base64') };
}

function listingText({ count, countByCode, deadLetters }: Listing): string {
  if (count === 0) return 'no dead letters';
  const codes = Object.entries(countByCode).map(([code, each]) => `${formatCount(each)} ${code}`);
  const rows = deadLetters.map((at) => [at.topic, at.partition, at.offset, at.error, excerptOf(at.value)]);
  return [
    `${counted(count, 'dead letter')} (${codes.join(', ')})`,
    formatTable(['topic', 'partition', 'offset', 'error', 'value'], rows),
    ...(count > rows.length ? [`${formatCount(count - rows.length)} more; use --limit or --where.`] : []),
  ].join('\n');
}

function excerptOf(value: Content): string | null {
  if (typeof value !== 'string') return value && '(binary)';
  return value.length > MAX_VALUE_CHARACTERS ? `${value.slice(0, MAX_VALUE_CHARACTERS - 1)}…` : value;
}
