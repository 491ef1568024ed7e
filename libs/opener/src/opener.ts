/** The one place that opens tables. Everything above it sees a `Table` and a `Definition`. */
import assert from 'node:assert';
import {
  isCatalogLocation,
  nameForTopic,
  type PipelineConfig,
  readsTopic,
  type TableConfig,
  TOPIC_PLACEHOLDER,
  variantsOf,
  type WeirConfig,
} from '@weir/config';
import { DeltaTable } from '@weir/delta';
import { DEAD_LETTER_FOLDER, registeredPartitions } from '@weir/ledger';
import { type Clock, hasCode, WeirError } from '@weir/runtime';
import {
  assertAtomicCreate,
  type LogStore,
  type ObjectStore,
  openStore,
  type StoreOptions,
  urlOf,
} from '@weir/store';
import type { Retry, Table, TableOptions } from '@weir/table';
import { icebergCode, loadFormat } from './formats.ts';
import { canonicalLocation, pipelinesAt } from './pipelines-at.ts';
import type { Publishing } from './publishing.ts';

const DEAD_LETTERS = `/${DEAD_LETTER_FOLDER}`;

/** A Delta table may have Iceberg's metadata too, so it comes first. A catalog's very first file may be of a create that failed. */
const SIGNS = [
  { kind: 'delta', prefix: '_delta_log/0', pattern: /^_delta_log\/\d{20}\./ },
  { kind: 'iceberg', prefix: 'metadata/v', pattern: /^metadata\/v\d+\.metadata\.json$/ },
  { kind: 'catalog', prefix: 'metadata/', pattern: /^metadata\/(?!00000-)[^/]*\.metadata\.json(\.gz)?$/ },
] as const;

type Kind = (typeof SIGNS)[number]['kind'];

const OCCUPANTS: Record<Kind, { readonly what: string; readonly remedy: string }> = {
  delta: { what: 'a Delta table', remedy: 'Set table.format to delta' },
  iceberg: {
    what: 'an Iceberg table with no catalog',
    remedy: 'Set table.format to iceberg, with no table.catalog',
  },
  catalog: {
    what: "an Iceberg table of a catalog's",
    remedy: 'Give a config with its table.name and table.catalog, and table.format iceberg',
  },
};

export interface OpenerOptions {
  readonly pipelines: readonly PipelineConfig[];
  readonly storage: WeirConfig['storage'] | undefined;
  readonly logStore: LogStore;
  readonly publishing: Publishing;
  readonly isReadOnly: boolean;
  /** Is given each store before its use. */
  wrap(store: ObjectStore): ObjectStore;
}

export class Opener {
  private readonly usesIceberg: boolean;
  /** The locations that `recognize` has found an Iceberg table at. */
  private readonly recognized = new Set<string>();
  private readonly probes = new Map<string, Promise<void>>();

  private constructor(private readonly options: OpenerOptions) {
    this.usesIceberg = options.pipelines.flatMap(variantsOf).some(({ table }) => table.format === 'iceberg');
  }

  static async create(options: OpenerOptions): Promise<Opener> {
    const opener = new Opener(options);
    if (opener.usesIceberg) await loadFormat('iceberg');
    return opener;
  }

  /** For a location that a user names. Unless the config has its table, what is there decides the format. */
  async recognize(location: string, retry: Retry): Promise<void> {
    const main = mainLocationOf(location);
    if (pipelinesAt(this.options.pipelines, main).length > 0 || isCatalogLocation(main)) return;
    const kind = await retry(() => kindAt(this.openStore(location)));
    if (kind === undefined || kind === 'delta') return;
    await loadFormat('iceberg');
    this.recognized.add(main);
  }

  open(stated: string, access: Omit<TableOptions, 'store'>): Table {
    const { pipelines, logStore, publishing, isReadOnly } = this.options;
    const location = canonicalLocation(stated);
    const main = mainLocationOf(location);
    const config = this.usesIceberg ? pipelinesAt(pipelines, main)[0]?.table : undefined;
    if (config?.catalog?.type === 'rest' || isCatalogLocation(main))
      return this.openInCatalog(location, config, access);
    const store = this.openStore(location);
    const kind = config?.format === 'iceberg' || this.recognized.has(main) ? 'iceberg' : 'delta';
    // A dead-letter table is often absent and often looked for, and its own table has been checked.
    const assertVacant = location === main ? () => table.retry(() => assertNoOther(store, kind)) : undefined;
    const options = { ...access, store, logStore, assertVacant };
    const table: Table =
      kind === 'delta'
        ? new DeltaTable(publishing.registering.applyTo({ ...options, ...publishing.optionsFor(options) }))
        : new (icebergCode().IcebergTable)({
            ...options,
            isReadOnly,
            assertSafeStore: () => this.assertSafeStore(store, main),
          });
    return table;
  }

  /** For a pipeline with a table for each topic, in a REST catalog. A name does not tell its topic, but the ledger does. */
  async topicsInCatalog(
    { name: pipeline, source, table }: PipelineConfig,
    outside: { readonly clock: Clock; readonly retry: Retry },
  ): Promise<string[]> {
    assert(table.catalog?.type === 'rest');
    const [start, end] = [
      table.name!.split(TOPIC_PLACEHOLDER)[0]!,
      table.name!.split(TOPIC_PLACEHOLDER).at(-1)!,
    ];
    const isWanted = (name: string): boolean => name.startsWith(start) && name.endsWith(end);
    const ledgers = await icebergCode().ledgersInCatalog(table.catalog, table.name!, isWanted, outside);
    const topics = ledgers.flatMap(([name, ledger]) =>
      registeredPartitions(ledger, pipeline)
        .map(({ topic }) => topic)
        .filter((topic) => nameForTopic(table.name!, topic) === name && readsTopic(source!, topic)),
    );
    return [...new Set(topics)].sort();
  }

  private openInCatalog(
    location: string,
    config: TableConfig | undefined,
    access: Omit<TableOptions, 'store'>,
  ): Table {
    if (config?.catalog?.type !== 'rest') {
      throw new WeirError(
        'usage',
        'iceberg_catalog_unknown',
        `No pipeline of the config has the table ${location}`,
        { hint: 'Give its config with -c.' },
      );
    }
    const isDeadLetters = location.endsWith(DEAD_LETTERS);
    const suffix = [DEAD_LETTER_FOLDER, icebergCode().SIDE_TABLE_SUFFIX].find((each) =>
      config.name!.endsWith(each),
    );
    if (suffix) {
      const message = `An Iceberg table cannot be called ${config.name}: names that end in ${suffix} are for the tables that Weir keeps beside others`;
      throw new WeirError('usage', 'reserved_table_name', message, {
        hint: 'Change table.name, or leave the topic out with source.exclude.',
      });
    }
    // Catalogs refuse a table within another, and engines would take its files for orphans.
    const folder = mainLocationOf(location) + (isDeadLetters ? DEAD_LETTER_FOLDER : '');
    const place = isCatalogLocation(location) ? undefined : this.openStore(folder);
    const assertVacant = async (): Promise<void> => {
      try {
        await table.retry(() => assertNoOther(place!, undefined));
      } catch (error) {
        // The only credentials may be those that come with the table.
        if (!(error instanceof WeirError) || error.kind !== 'failed') throw error;
      }
    };
    const table: Table = icebergCode().openInCatalog({
      ...access,
      config: config.catalog,
      name: config.name + (isDeadLetters ? DEAD_LETTER_FOLDER : ''),
      location,
      url: place && urlOf(place),
      openStore: (at, lent) => this.openStore(at, lent),
      assertVacant: place && !isDeadLetters ? assertVacant : undefined,
    });
    return table;
  }

  /** The config's own settings win over those that a catalog lends. */
  private openStore(location: string, lent: StoreOptions = {}): ObjectStore {
    const { storage, wrap } = this.options;
    const merged = (['s3', 'azure', 'gcs'] as const).map((kind) => {
      const stated = Object.entries(storage?.[kind] ?? {}).filter(([, value]) => value !== undefined);
      return [kind, { ...lent[kind], ...Object.fromEntries(stated) }];
    });
    return wrap(openStore(location, Object.fromEntries(merged)));
  }

  private assertSafeStore(store: ObjectStore, main: string): Promise<void> {
    const { type } = this.options.logStore;
    if (type !== 'conditional-put') {
      throw new WeirError(
        'usage',
        'iceberg_needs_catalog',
        `An Iceberg table needs a catalog on a store that uses the ${type} log store`,
        {
          hint: 'Without an atomic create, two writers could overwrite each other. Set table.catalog.',
        },
      );
    }
    const scope = /^\w+:\/\/[^/]+/.exec(main)?.[0] ?? main;
    if (!this.probes.has(scope)) {
      const probe = assertAtomicCreate(store, 'metadata/').catch((error: unknown) => {
        if (!hasCode(error, 'unsafe_store')) this.probes.delete(scope);
        throw hasCode(error, 'unsafe_store')
          ? new WeirError('stop', error.code, error.message, {
              hint: 'Set table.catalog, or use a store that honours If-None-Match.',
            })
          : error;
      });
      this.probes.set(scope, probe);
    }
    return this.probes.get(scope)!;
  }
}

function mainLocationOf(location: string): string {
  return location.endsWith(DEAD_LETTERS) ? location.slice(0, -DEAD_LETTERS.length) : location;
}

async function kindAt(store: ObjectStore, skipped?: Kind): Promise<Kind | undefined> {
  for (const { kind, prefix, pattern } of SIGNS) {
    if (kind === skipped) continue;
    for await (const { key } of store.list(prefix)) if (pattern.test(key)) return kind;
  }
  return undefined;
}

/** Two tables in one folder would each take the other's files for orphans. */
async function assertNoOther(store: ObjectStore, own: Kind | undefined): Promise<void> {
  const kind = await kindAt(store, own);
  if (kind === undefined) return;
  const { what, remedy } = OCCUPANTS[kind];
  throw new WeirError(
    'stop',
    'format_mismatch',
    `${store.location} holds ${what}, which is not the table that Weir was asked for`,
    {
      hint: `${remedy}, or choose another location.`,
    },
  );
}
