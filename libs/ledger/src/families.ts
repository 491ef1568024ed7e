/**
 * The ledger is all that Weir records in a table: 64-bit values under text keys, which change in the same commit as the
 * rows. This file declares each family of keys once. Tables store the spellings, so they never change.
 */
import { WeirError } from '@weir/runtime';

declare const spelled: unique symbol;

/** Only this library makes one. */
export type LedgerKey = string & { readonly [spelled]: true };
export type Ledger = ReadonlyMap<LedgerKey, bigint>;

/** An entry cannot be removed, so a repair writes this value, which reads as if there were none. */
export const CLEARED = -1n;

/** As `CLEARED`, for an offset, where -1 means that nothing has been read. */
export const UNREGISTERED = -2n;

/** What a repair does to a family's entries. */
export interface Rules {
  /**
   * `rewind` takes the restored version's value, and clears an entry that came later. `rewind or keep` leaves such an
   * entry as it is. `keep` is for fences and counters, which only go forwards.
   */
  readonly restore: 'rewind' | 'rewind or keep' | 'keep';
  /** When a pipeline adopts the offsets of its former name. */
  readonly adoption: 'copy' | 'leave';
  /** When a reset follows a topic that was deleted and created again. */
  readonly reset: 'clear' | 'keep';
  readonly cleared: bigint;
}

/** No name of a pipeline or topic holds a colon or a slash. */
const PART_PATTERNS = {
  pipeline: '[^:/]+',
  topic: '[^:]+',
  partition: '\\d+',
  place: '\\d+',
  first: '\\d+',
  size: '\\d+',
  kind: 'kafka-delta-ingest|spark|weir',
  writer: '.*',
  column: '[^/]*',
  type: '[^/]*',
  hash: '[\\da-f]{32}',
  table: '[\\da-f]{32}',
  mark: '[\\da-f]+',
};

type PartOf<Spelling> = Spelling extends `${string}{${infer Part}}${infer Rest}`
  ? Part | PartOf<Rest>
  : never;

export interface Entry<Part extends string> {
  readonly key: LedgerKey;
  readonly parts: Readonly<Record<Part, string>>;
  readonly value: bigint;
}

export class Family<Part extends string> {
  readonly rules: Rules;
  /** Text and the names of parts, in turn. */
  private readonly pieces: readonly string[];
  private readonly pattern: RegExp;

  constructor(
    readonly spelling: string,
    rules: Partial<Rules>,
  ) {
    const adoption = spelling.startsWith('weir:{pipeline}:') ? 'copy' : 'leave';
    this.rules = { restore: 'rewind', adoption, reset: 'keep', cleared: CLEARED, ...rules };
    this.pieces = spelling.split(/[{}]/);
    const group = (_: string, part: keyof typeof PART_PATTERNS): string =>
      `(?<${part}>${PART_PATTERNS[part]})`;
    this.pattern = new RegExp(`^${spelling.replace(/\{(\w+)\}/g, group)}$`, 's');
  }

  key(parts: Readonly<Record<Part, string | number | bigint>>): LedgerKey {
    return this.pieces
      .map((piece, index) => (index % 2 ? parts[piece as Part] : piece))
      .join('') as LedgerKey;
  }

  /** Undefined for a key of another family. */
  parse(key: LedgerKey): Entry<Part>['parts'] | undefined {
    const match = this.pattern.exec(key);
    return match ? ((match.groups ?? {}) as Entry<Part>['parts']) : undefined;
  }

  /** Those whose parts are as given. */
  entriesIn(
    ledger: Ledger,
    wanted: Readonly<Partial<Record<Part, string | number>>> = {} as never,
  ): Entry<Part>[] {
    const given = Object.entries(wanted).filter(([, part]) => part !== undefined) as [Part, unknown][];
    const entries: Entry<Part>[] = [];
    for (const [key, value] of ledger) {
      const parts = this.parse(key);
      if (parts && given.every(([name, part]) => parts[name] === String(part)))
        entries.push({ key, parts, value });
    }
    return entries;
  }
}

function family<Spelling extends string>(
  spelling: Spelling,
  rules: Partial<Rules> = {},
): Family<PartOf<Spelling>> {
  return new Family(spelling, rules);
}

const FORWARD_ONLY = { restore: 'keep', adoption: 'leave' } as const;

/** docs/stored-format.md says what each value means, and a test holds its table against this one. */
export const FAMILIES = {
  offset: family('weir:{pipeline}:{topic}:{partition}', { cleared: UNREGISTERED }),
  start: family('weir:{pipeline}:{topic}:{partition}:start', { restore: 'rewind or keep' }),
  time: family('weir:{pipeline}:{topic}:{partition}:time', { reset: 'clear' }),
  // The dead-letter table knows a slot's sequence number by the pipeline's name, so an adoption leaves it.
  outbox: family('weir:{pipeline}:{topic}:{partition}:outbox', FORWARD_ONLY),
  'outbox-file': family('weir:{pipeline}:{topic}:{partition}:outbox-file', FORWARD_ONLY),
  filter: family('weir:{pipeline}:{topic}:{partition}:filter', { reset: 'clear', cleared: 0n }),
  'filter-from': family('weir:{pipeline}:{topic}:{partition}:filter-from', { reset: 'clear', cleared: 0n }),
  shape: family('weir:{pipeline}:{topic}:{partition}:shape'),
  'shape-from': family('weir:{pipeline}:{topic}:{partition}:shape-from'),
  'shape-to': family('weir:{pipeline}:{topic}:{partition}:shape-to'),
  leader: family('weir:{pipeline}:{topic}:{partition}:leader'),
  'leader-from': family('weir:{pipeline}:{topic}:{partition}:leader-from'),
  'leader-to': family('weir:{pipeline}:{topic}:{partition}:leader-to'),
  earlierLeader: family('weir:{pipeline}:{topic}:{partition}:leader-{place}'),
  earlierLeaderFrom: family('weir:{pipeline}:{topic}:{partition}:leader-{place}-from'),
  transformSkips: family('weir:{pipeline}:{topic}:{partition}:transform-skips', { reset: 'clear' }),
  rejoined: family('weir:{pipeline}:{topic}:{partition}:rejoined'),
  skip: family('weir:{pipeline}:{topic}:{partition}:skip:{first}', { reset: 'clear' }),
  repeat: family('weir:{pipeline}:{topic}:{partition}:repeat:{first}'),

  id: family('weir:{pipeline}:{topic}:id', { restore: 'rewind or keep' }),
  retired: family('weir:{pipeline}:{topic}:retired', { cleared: 0n }),

  epoch: family('weir:{pipeline}:epoch', FORWARD_ONLY),
  restored: family('weir:{pipeline}:restored'),
  deadLetterRun: family('weir:{pipeline}:dead-letter-run'),
  adopted: family('weir:{pipeline}:adopted:{kind}:{writer}'),
  renamed: family('weir:{pipeline}:renamed', { adoption: 'leave' }),
  loadOutbox: family('weir:{pipeline}:outbox', FORWARD_ONLY),
  loadOutboxFile: family('weir:{pipeline}:outbox-file', FORWARD_ONLY),

  loadedContent: family('weir:load/{pipeline}/{hash}/{size}'),
  loadedUnsized: family('weir:load/{pipeline}/{hash}'),
  loadedName: family('weir:load/{pipeline}/name-{hash}'),
  loadedTableFile: family('weir:load/{pipeline}/table-{table}/{hash}'),
  forcedLoad: family('weir:load/{pipeline}/forced-{mark}'),

  created: family('weir:created', FORWARD_ONLY),
  generation: family('weir:generation', FORWARD_ONLY),
  oldestSparedVersion: family('weir:oldest-spared-version', FORWARD_ONLY),
  corrections: family('weir:corrections', FORWARD_ONLY),
  correctionsFile: family('weir:corrections-file', FORWARD_ONLY),
  lostCorrection: family('weir:correction-lost', FORWARD_ONLY),
  mergeState: family('weir:merge-state'),
  deletedRows: family('weir:deleted-rows', { cleared: 0n }),
  expired: family('weir:expired/{column}'),
  rescued: family('weir:rescued/{column}/{type}', { cleared: 0n }),
  dropped: family('weir:dropped/{column}', FORWARD_ONLY),
};

export interface OwnEntry extends Omit<Entry<never>, 'parts'> {
  readonly family: Family<string>;
  readonly parts: Readonly<Partial<Record<keyof typeof PART_PATTERNS, string>>>;
}

/** Every entry but other engines'. A repair cannot know what to do with a later release's, so one stops it. */
export function ownEntries(ledger: Ledger): OwnEntry[] {
  return [...ledger].flatMap(([key, value]) => {
    if (!key.startsWith('weir:')) return [];
    for (const family of Object.values(FAMILIES) as Family<string>[]) {
      const parts = family.parse(key);
      if (parts) return { key, value, family, parts };
    }
    const message = `The table has an entry that this Weir does not know: ${key}`;
    throw new WeirError('stop', 'unsupported_table', message, {
      hint: 'Use the newest release that has written to the table.',
    });
  });
}

/** The pipeline whose progress a key records. Loads record none. */
export function pipelineOf(key: LedgerKey): string | undefined {
  return /^weir:([^:]+):/.exec(key)?.[1];
}
