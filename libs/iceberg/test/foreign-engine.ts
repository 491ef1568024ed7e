/**
 * Does to a table in a REST catalog what Spark or Flink would, and knows nothing of the ledger. Each call works from the
 * table as it first finds it, and gives false if there was nothing to do or another writer committed meanwhile.
 */
import { columnFromValues, type Value } from '@weir/columns';
import { FileEncoder } from '@weir/parquet';
import type { Clock, HttpReply, HttpRequest, Random } from '@weir/runtime';
import { type DataFile, keyOfPath, readFileRows, type Table, uploadDataFiles } from '@weir/table';
import { requirementsOf } from '../src/catalog/catalog.ts';
import { encodePositionDeletes } from '../src/format/delete-files.ts';
import {
  CONTENT,
  type ContentFile,
  countsOf,
  encodeManifest,
  encodeManifestList,
  type ManifestEntry,
  STATUS,
} from '../src/format/manifests.ts';
import { formatJson, snapshotWithId } from '../src/format/metadata.ts';
import { metricsOf } from '../src/format/metrics.ts';
import { idOf, leavesOf } from '../src/format/schema.ts';
import type { IcebergVersion } from '../src/iceberg-version.ts';
import { ManifestStore } from '../src/read/manifest-store.ts';

type Placed = ManifestEntry & { readonly specId: number };

export class ForeignEngine {
  private readonly manifests: ManifestStore;

  constructor(
    /** Only read. */
    private readonly table: Table,
    private readonly catalog: {
      readonly uri: string;
      readonly name: string;
      send(request: HttpRequest): Promise<HttpReply>;
    },
    private readonly clock: Clock,
    private readonly random: Random,
  ) {
    this.manifests = new ManifestStore(table.store, table.retry);
  }

  /** As `rewrite_data_files`: one file for each partition, with no deletes left. */
  async rewriteDataFiles(): Promise<boolean> {
    const now = await this.load();
    if (!now?.parts.snapshot) return false;
    const encoder = new FileEncoder(now.layout, { compression: 'snappy', maxBufferedBytes: Infinity });
    for await (const file of now.liveFiles())
      for await (const rows of readFileRows(this.table.reader, now, file)) encoder.add(rows);
    const removed = (await this.entriesOf(now)).map((entry) => ({ ...entry, status: STATUS.deleted }));
    return this.commitFiles(now, 'replace', [...removed, ...(await this.written(now, encoder))]);
  }

  /** Each row has a value for each column. */
  async append(rows: readonly Value[][]): Promise<boolean> {
    const now = await this.load();
    if (!now) return false;
    return this.commitFiles(now, 'append', [
      ...(await this.entriesOf(now)),
      ...(await this.written(now, encoded(now.layout, rows))),
    ]);
  }

  /** As Flink's upserts do: hides, in each partition, every older row that has one of these values in the columns. */
  async deleteWhereEqual(columns: readonly string[], keys: readonly Value[][]): Promise<boolean> {
    const now = await this.load();
    if (!now?.parts.snapshot) return false;
    const fields = columns.map((name) => now.fields.find((field) => field.name === name));
    const [{ bytes }] = encoded({ fields, partitionColumns: [], statsColumns: [] }, keys).finish();
    const entries = await this.entriesOf(now);
    const partitions = new Map(
      entries.map((entry) => [formatJson([entry.specId, entry.data_file.partition]), entry]),
    );
    for (const { specId, data_file } of partitions.values()) {
      const file = {
        file_path: await this.manifests.write(`data/equality-${this.random.uuid()}.parquet`, bytes),
        file_format: 'PARQUET',
        file_size_in_bytes: bytes.length,
      };
      entries.push(
        added(specId, {
          ...file,
          content: CONTENT.equalityDeletes,
          partition: data_file.partition,
          record_count: keys.length,
          equality_ids: fields.map(idOf),
        }),
      );
    }
    return this.commitFiles(now, 'delete', entries);
  }

  /** As Spark's merge-on-read DELETE does, in the first data file that is chosen. */
  async deleteFirstRowOf(isChosen: (file: ContentFile) => boolean): Promise<boolean> {
    const now = await this.load();
    const entries = await this.entriesOf(now);
    const { specId, data_file: data } = entries.find(({ data_file }) => isChosen(data_file));
    const { bytes } = await encodePositionDeletes(data.file_path, Uint32Array.of(0), async () => {});
    const deletes = added(specId, {
      content: CONTENT.deletes,
      file_path: await this.manifests.write(`data/positions-${this.random.uuid()}.parquet`, bytes),
      file_format: 'PARQUET',
      file_size_in_bytes: bytes.length,
      partition: data.partition,
      record_count: 1,
      referenced_data_file: data.file_path,
    });
    return this.commitFiles(now, 'delete', [...entries, deletes]);
  }

  /** As `expire_snapshots`: keeps the newest and the current one, and deletes the files that only the others need. */
  async expireSnapshots(keep: number = 1): Promise<boolean> {
    const now = await this.load();
    if (!now) return false;
    const { metadata } = now.parts;
    const named = Object.values(metadata.refs).map((ref) => ref['snapshot-id']);
    const expired = metadata.snapshots
      .toSorted((a, b) => b['sequence-number'] - a['sequence-number'])
      .filter((each, newer) => newer >= keep && !named.includes(each['snapshot-id']));
    if (expired.length === 0) return false;
    const doomed = await this.filesOf(now, expired);
    for (const uri of await this.filesOf(
      now,
      metadata.snapshots.filter((each) => !expired.includes(each)),
    ))
      doomed.delete(uri);
    if (
      !(await this.commit(now, [
        { action: 'remove-snapshots', 'snapshot-ids': expired.map((each) => each['snapshot-id']) },
      ]))
    )
      return false;
    await this.table.retry(() =>
      this.table.store.delete([...doomed].map((uri) => this.manifests.keyOf(uri))),
    );
    return true;
  }

  /** As `rollback_to_snapshot`, to an ancestor that many snapshots back. */
  async rollBack(steps: number = 1): Promise<boolean> {
    const now = await this.load();
    let target = now?.parts.snapshot;
    for (let step = 0; target && step < steps; step++)
      target = snapshotWithId(now.parts.metadata, target['parent-snapshot-id']);
    return target !== undefined && this.commit(now, [pointMainAt(target['snapshot-id'])]);
  }

  /** As `CREATE OR REPLACE` with the same columns: the UUID and the properties stay, and `main` starts again. */
  async createOrReplace(rows: readonly Value[][] = []): Promise<boolean> {
    const now = await this.load();
    return (
      now !== undefined &&
      this.commitFiles(now, 'append', await this.written(now, encoded(now.layout, rows)), false)
    );
  }

  /** Undefined unsets one. */
  async setProperties(changes: Record<string, string | undefined>): Promise<boolean> {
    const removals = Object.keys(changes).filter((name) => changes[name] === undefined);
    const now = await this.load();
    return (
      now !== undefined &&
      this.commit(now, [
        { action: 'set-properties', updates: changes },
        { action: 'remove-properties', removals },
      ])
    );
  }

  async commit({ parts: { metadata } }: IcebergVersion, updates: readonly object[]): Promise<boolean> {
    const { uri, name, send } = this.catalog;
    const levels = name.split('.');
    const { status, body } = await send({
      url: new URL(`${uri}/v1/namespaces/${levels.slice(0, -1).join('%1F')}/tables/${levels.at(-1)}`),
      headers: { 'content-type': 'application/json' },
      body: formatJson({ requirements: requirementsOf(metadata), updates }),
    });
    if (status !== 200 && status !== 409)
      throw new Error(`The catalog answered ${status}: ${formatJson(body as object)}`);
    return status === 200;
  }

  load(): Promise<IcebergVersion | undefined> {
    return this.table.load() as Promise<IcebergVersion | undefined>;
  }

  private async entriesOf({ parts, naming }: IcebergVersion, snapshot = parts.snapshot): Promise<Placed[]> {
    const entries: Placed[] = [];
    for (const manifest of await this.manifests.manifestsOf(snapshot)) {
      for (const entry of await this.manifests.carry(manifest, naming))
        entries.push({ ...entry, arrival: undefined, specId: manifest.partition_spec_id });
    }
    return entries;
  }

  private async filesOf(now: IcebergVersion, snapshots): Promise<Set<string>> {
    const uris = new Set<string>();
    for (const snapshot of snapshots) {
      uris.add(snapshot['manifest-list']);
      for (const manifest of await this.manifests.manifestsOf(snapshot)) {
        if (uris.has(manifest.manifest_path)) continue;
        uris.add(manifest.manifest_path);
        for (const { data_file } of await this.manifests.carry(manifest, now.naming))
          uris.add(data_file.file_path);
      }
    }
    return uris;
  }

  private async written(now: IcebergVersion, encoder: FileEncoder): Promise<Placed[]> {
    const { store, retry } = this.table;
    const naming = {
      batchId: this.random.uuid(),
      folder: 'data/',
      generation: 0n,
      nowMs: this.clock.nowMs(),
    };
    const files = await uploadDataFiles(store, encoder.finish(), { ...naming, partitionColumns: [], retry });
    return files.map(({ path, size, stats, partitionValues }: DataFile) => {
      const { specId, partition } = now.naming.specs.place(partitionValues);
      const file = {
        file_path: this.manifests.uriOf(keyOfPath(store, path)),
        file_format: 'PARQUET',
        file_size_in_bytes: size,
      };
      const metrics = metricsOf(stats, leavesOf(now.fields), () => false);
      return added(specId, {
        ...file,
        ...metrics,
        content: CONTENT.data,
        partition,
        record_count: JSON.parse(stats).numRecords,
      });
    });
  }

  /** Writes all manifests anew. Its snapshot ids are beyond 2^53, as most are. */
  private async commitFiles(
    now: IcebergVersion,
    operation: string,
    entries: readonly Placed[],
    hasParent = true,
  ): Promise<boolean> {
    const { metadata, snapshot: previous, schema } = now.parts;
    const identity = {
      id: 2n ** 62n + BigInt(Math.floor(this.random.fraction() * 2 ** 52)),
      sequenceNumber: metadata['last-sequence-number'] + 1,
    };
    const groups = new Map<string, Placed[]>();
    for (const entry of entries) {
      const kind = `${entry.specId} ${entry.data_file.content === CONTENT.data}`;
      groups.set(kind, [
        ...(groups.get(kind) ?? []),
        entry.status === STATUS.existing ? entry : { ...entry, snapshot_id: identity.id },
      ]);
    }
    const manifests = [];
    for (const group of groups.values()) {
      const { bytes, description } = encodeManifest(
        group,
        now.naming.specs.layoutOf(group[0].specId),
        identity,
      );
      manifests.push({
        ...description,
        manifest_path: await this.manifests.write(`metadata/${this.random.uuid()}-m0.avro`, bytes),
      });
    }
    const parentId = hasParent ? previous?.['snapshot-id'] : undefined;
    const snapshot = {
      'snapshot-id': identity.id,
      'parent-snapshot-id': parentId,
      'sequence-number': identity.sequenceNumber,
      'timestamp-ms': Math.max(Math.floor(this.clock.nowMs()), metadata['last-updated-ms']),
      'manifest-list': await this.manifests.write(
        `metadata/snap-${identity.id}.avro`,
        encodeManifestList(manifests, identity, parentId),
      ),
      'schema-id': schema['schema-id'],
      summary: { operation, ...countsOf(manifests, identity.id) },
      ...(metadata['format-version'] >= 3 && { 'first-row-id': metadata['next-row-id'], 'added-rows': 0 }),
    };
    return this.commit(now, [{ action: 'add-snapshot', snapshot }, pointMainAt(identity.id)]);
  }
}

function encoded(layout, rows: readonly Value[][]): FileEncoder {
  const encoder = new FileEncoder(layout, { compression: 'snappy', maxBufferedBytes: Infinity });
  const columns = layout.fields.map(({ type }, at) =>
    columnFromValues(
      type,
      rows.map((row) => row[at] ?? null),
    ),
  );
  if (rows.length > 0) encoder.add({ fields: layout.fields, columns, length: rows.length });
  return encoder;
}

function added(specId: number, file: ContentFile): Placed {
  return {
    specId,
    status: STATUS.added,
    snapshot_id: 0,
    sequence_number: null,
    file_sequence_number: null,
    data_file: file,
  };
}

function pointMainAt(id): object {
  return { action: 'set-snapshot-ref', 'ref-name': 'main', type: 'branch', 'snapshot-id': id };
}
