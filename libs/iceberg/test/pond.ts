/** A small Iceberg table that one pipeline feeds, and the places that it can be in. */
import { randomUUID } from 'node:crypto';
import { columnFromValues, parseColumnType, valueAt } from '@weir/columns';
import { FAMILIES, restoredEntry } from '@weir/ledger';
import { FileEncoder } from '@weir/parquet';
import { silentLogger, systemClock, systemRandom } from '@weir/runtime';
import { openStore } from '@weir/store';
import { generationOf, readFileRows, type Table, uploadDataFiles } from '@weir/table';
import { MemoryStore } from '../../store/test/memory-store.ts';
import { send as overHttp } from '../src/catalog/http.ts';
import { RestCatalog } from '../src/catalog/rest-catalog.ts';
import { openInCatalog } from '../src/open-in-catalog.ts';
import { ForeignEngine } from './foreign-engine.ts';
import { MemoryCatalog } from './memory-catalog.ts';

export const OFFSET = FAMILIES.offset.key({ pipeline: 'p', topic: 't', partition: 0 });
export const OUTSIDE = {
  clock: systemClock,
  random: systemRandom,
  logger: silentLogger,
  retry: { retries: 20, minWaitMs: 1, maxWaitMs: 5 },
};

export const field = (name: string, type: string) => ({ name, type: parseColumnType(type), nullable: true });

export interface Place {
  /** Each call is as by another process. */
  open(options?: object): Table;
  catalog(): RestCatalog;
  foreign(): ForeignEngine;
}

/** By default a new name in a catalog, which chooses the location. */
export function placeIn(
  uri: string,
  {
    send = overHttp,
    storeAt = openStore,
    clock = systemClock,
    name = `lake.t${randomUUID().replaceAll('-', '')}`,
  } = {},
): Place {
  const config = { uri };
  const open = (options = {}) =>
    openInCatalog({
      ...OUTSIDE,
      clock,
      config,
      name,
      location: `catalog://${name}`,
      url: undefined,
      send,
      openStore: (location) => storeAt(location),
      ...options,
    });
  return {
    open,
    catalog: () => new RestCatalog(config, name, undefined, clock, { send }),
    foreign: () => new ForeignEngine(open(), { uri, name, send }, clock, systemRandom),
  };
}

export function placeInMemory(clock = systemClock): Place & { server: MemoryCatalog; bucket: MemoryStore } {
  const bucket = new MemoryStore(clock, 's3://memory');
  const storeAt = (location) => bucket.child(location.slice('s3://memory/'.length));
  const server = new MemoryCatalog(clock, systemRandom, storeAt);
  return { ...placeIn('http://catalog.invalid', { send: server.send, storeAt, clock }), server, bucket };
}

export class Pond {
  readonly table: Table;
  readonly foreign: ForeignEngine;

  constructor(
    readonly place: Place,
    options = {},
  ) {
    this.table = place.open(options);
    this.foreign = place.foreign?.();
  }

  /** With the rows 1, 2 and 3. */
  static async create(place: Place, shape = {}): Promise<Pond> {
    const pond = new Pond(place);
    const fields = [field('id', 'long'), field('shift', 'string')];
    const draft = pond.table.format.draft({
      fields,
      partitionColumns: ['shift'],
      properties: {},
      id: randomUUID(),
      nowMs: 0,
      ...shape,
    });
    await pond.table.commit(draft, await pond.batch(draft, 1, 2, 3));
    return pond;
  }

  /** The last id stands for the offset. */
  async batch(base, ...ids: number[]) {
    const adds = await this.write(
      base,
      ids.map((id) => [BigInt(id), 'day']),
    );
    return {
      operation: 'WRITE',
      adds,
      expects: new Map([[OFFSET, base.txns.get(OFFSET)]]),
      txns: new Map([[OFFSET, BigInt(ids.at(-1))]]),
    };
  }

  async append(...ids: number[]) {
    const base = await this.table.load();
    return this.table.commit(base, await this.batch(base, ...ids));
  }

  write(base, rows) {
    const { fields, partitionColumns } = base.layout;
    const encoder = new FileEncoder(base.layout, { compression: 'snappy', maxBufferedBytes: Infinity });
    encoder.add({
      fields,
      columns: fields.map(({ type }, at) =>
        columnFromValues(
          type,
          rows.map((row) => row[at] ?? null),
        ),
      ),
      length: rows.length,
    });
    const naming = { batchId: randomUUID(), generation: generationOf(base), nowMs: Date.now() };
    return uploadDataFiles(this.table.store, encoder.finish(), {
      ...naming,
      partitionColumns,
      retry: this.table.retry,
    });
  }

  async rows() {
    const table = this.place.open();
    const snapshot = await table.load();
    const rows = [];
    for await (const file of snapshot.liveFiles()) {
      for await (const { columns, length } of readFileRows(table.reader, snapshot, file))
        for (let row = 0; row < length; row++) rows.push(columns.map((column) => valueAt(column, row)));
    }
    return rows.sort(([a], [b]) => Number(a) - Number(b));
  }

  async ids() {
    return (await this.rows()).map(([id]) => Number(id));
  }

  /** As a process that has just started sees it. */
  async state() {
    const { txns } = await this.place.open().load();
    return { offset: txns.get(OFFSET), restored: txns.get(restoredEntry('p')) };
  }

  async metadata() {
    return (await this.place.open().load()).parts.metadata;
  }
}
