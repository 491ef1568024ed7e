import { randomBytes, randomUUID } from 'node:crypto';
import { DeltaTable } from '@weir/delta';
import { silentLogger } from '@weir/runtime';
import { removeOf } from '../../delta/src/actions.ts';
import { DeletionVectorFile } from '../../delta/src/deletion-vector.ts';
import { newTable } from '../../delta/src/schema/redefine.ts';
import { fieldsOf, Lake } from '../../maintenance/test/lake.ts';
import { IcebergTable } from '../src/iceberg-table.ts';
import { Publisher } from '../src/publish/publisher.ts';
import { icebergStatus } from '../src/status.ts';

/** A table, by default in memory, whose Iceberg side is published on request. */
export class PublishedLake extends Lake {
  iceberg = { catalog: undefined, table: undefined };
  readonly outside = { clock: this.clock, random: { fraction: Math.random, uuid: randomUUID } };
  private own;

  static async create({ columns = { id: 'int' }, partitionBy = [], properties = {}, store, iceberg } = {}) {
    const lake = new PublishedLake(store);
    lake.iceberg = iceberg ?? lake.iceberg;
    lake.nowMs = store ? Date.now() : lake.nowMs;
    const fields = fieldsOf(columns).map((field) => ({ ...field, nullable: field.name !== 'id' }));
    const shape = { fields, partitionColumns: partitionBy, id: randomUUID(), nowMs: lake.nowMs };
    const definition = newTable({
      ...shape,
      properties: { 'delta.enableDeletionVectors': 'true', ...properties },
    });
    await lake.table.commitActions(undefined, { operation: 'CREATE TABLE', ...definition });
    return lake;
  }

  override open(options = {}) {
    const { store, iceberg } = this;
    return new DeltaTable({ store, iceberg, logger: silentLogger, ...this.context, ...options });
  }

  /** Another process's. */
  publisher(options = {}) {
    return new Publisher(this.open(options), this.outside);
  }

  async publish(publisher) {
    this.own ??= this.publisher();
    await (publisher ?? this.own).publish(await this.snapshot());
  }

  async status() {
    return icebergStatus(this.open(), await this.snapshot(), this.outside);
  }

  /** As an upsert does: gives a file a new deletion vector, and adds rows in the same commit. */
  async deleteRows(file, positions, newRows = []) {
    const vectors = new DeletionVectorFile(randomBytes(16));
    const deletionVector = vectors.add(Uint32Array.from(positions));
    await this.store.put(vectors.key, vectors.finish());
    const stats = `${file.stats.replace(/,"tightBounds":\w+/, '').slice(0, -1)},"tightBounds":false}`;
    const changed = { ...file, deletionVector, stats, dataChange: true };
    const { adds } = await this.stage(newRows);
    const removes = [removeOf(file, { nowMs: this.nowMs, dataChange: true })];
    await this.commit({ operation: 'MERGE', removes, adds: [changed, ...adds] });
    return changed;
  }

  async metadata() {
    return new IcebergTable(this.open(), this.outside).load();
  }

  /** The live entries of a snapshot, by default the current one. */
  async entries(snapshot) {
    const { folder } = new IcebergTable(this.open(), this.outside);
    const manifests = await folder.manifestsOf(snapshot ?? (await this.metadata()).snapshots.at(-1));
    const entries = await Promise.all(manifests.map((manifest) => folder.entriesOf(manifest)));
    return entries.flat().flatMap(({ status, data_file }) => (status === 2 ? [] : data_file));
  }
}

/** A store whose requests for single objects go through `around(method, key, call, bytes)`. */
export function watched(store, around) {
  const through = (method) => (key, rest) =>
    around(method, key, () => store[method](key, rest), rest instanceof Uint8Array ? rest : undefined);
  return Object.assign(
    Object.create(store),
    Object.fromEntries(['get', 'head', 'put', 'create'].map((method) => [method, through(method)])),
  );
}
