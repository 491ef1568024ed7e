/** Describes a change's files to Iceberg, and writes the files that hold its deletes. */
import assert from 'node:assert';
import { type Clock, mapLimited, type Random } from '@weir/runtime';
import { PART_BYTES } from '@weir/store';
import { type DataFile, identityOf, keyOfPath, PartWriter, parseStats, readTableFile } from '@weir/table';
import {
  encodePositionDeletes,
  encodePuffin,
  positionDeleteMetrics,
  readVector,
} from '../format/delete-files.ts';
import { type Arrival, CONTENT, type ContentFile, type ManifestFile } from '../format/manifests.ts';
import { metricsOf } from '../format/metrics.ts';
import { leavesOf } from '../format/schema.ts';
import type { IcebergDefinition, ListedFile } from '../iceberg-definition.ts';
import { DELETES_FOLDER } from '../read/deletes.ts';
import type { ManifestStore, Naming } from '../read/manifest-store.ts';

const FILES_AT_ONCE = 8;
const VECTORS_PER_PUFFIN = 64;

export interface NewFile {
  readonly specId: number;
  readonly file: ContentFile;
  readonly arrival?: Arrival | undefined;
}

export interface WriteContext {
  readonly manifests: ManifestStore;
  readonly clock: Clock;
  readonly random: Random;
  /** Delete files that a change which did not land has left, by their data file and vector. */
  readonly unusedDeletes: Map<string, NewFile>;
}

export class NewFiles {
  private restored: { readonly manifest: ManifestFile; readonly files: Map<string, ContentFile> } | undefined;

  constructor(
    private readonly context: WriteContext,
    /** The table as the commit leaves it. */
    private readonly table: IcebergDefinition,
    private readonly naming: Pick<Naming, 'metadata' | 'specs'>,
    private readonly generation: bigint,
  ) {}

  /** `staying` have only got another vector. */
  async describe(fresh: readonly DataFile[], staying: readonly DataFile[]): Promise<NewFile[]> {
    const leaves = leavesOf(this.table.fields);
    const data: NewFile[] = [];
    for (const add of fresh) {
      const arrival: Arrival = add.tags ? [add.modificationTime, add.tags] : [add.modificationTime];
      if (isListed(add)) {
        data.push({ ...(await this.copy(add)), arrival });
        continue;
      }
      const { specId, partition } = this.naming.specs.place(add.partitionValues);
      const rows = parseStats(add)?.numRecords;
      assert(rows !== undefined, `${add.path} has no row count`);
      const metrics = metricsOf(add.stats!, leaves, (leaf) => this.table.metricsMode(leaf) === 'full');
      assert(metrics.column_sizes!.length > 0, `${add.path} was not written with the table's field ids`);
      const file = {
        content: CONTENT.data,
        file_path: this.uriOf(add),
        file_format: 'PARQUET',
        partition,
        record_count: rows,
        file_size_in_bytes: add.size,
        ...metrics,
      };
      data.push({ specId, file, arrival });
    }
    const targets = [
      ...fresh.map((add, at) => ({
        add,
        uri: data[at]!.file.file_path,
        specId: data[at]!.specId,
        partition: data[at]!.file.partition,
      })),
      ...staying.map((add) => ({
        add,
        uri: this.uriOf(add),
        ...this.naming.specs.place(add.partitionValues),
      })),
    ].filter(({ add }) => add.deletionVector?.cardinality);
    return [...data, ...(await this.deletesOf(targets))];
  }

  private uriOf(add: DataFile): string {
    const { manifests } = this.context;
    return isListed(add) ? add.uri : manifests.uriOf(keyOfPath(manifests.store, add.path));
  }

  /**
   * A file that comes back gets a new name. Some engines delete a file when the snapshot that removed it expires,
   * without looking whether a later one has it again.
   */
  private async copy(add: ListedFile): Promise<NewFile> {
    const { manifests, random } = this.context;
    const { manifest } = add;
    if (this.restored?.manifest !== manifest) {
      const entries = await manifests.carry(manifest, this.naming);
      this.restored = {
        manifest,
        files: new Map(entries.map(({ data_file: file }) => [file.file_path, file])),
      };
    }
    const original = this.restored.files.get(add.uri)!;
    const key = keyOfPath(manifests.store, add.path).replace(/[^/]*?(\.\w+)?$/, `part-${random.uuid()}$1`);
    const copy = new PartWriter(manifests.store, key, manifests.retry);
    for (let start = 0; start < add.size; start += PART_BYTES)
      await copy.write(
        await readTableFile(manifests.reader, add.path, {
          start,
          end: Math.min(add.size, start + PART_BYTES),
        }),
      );
    await copy.finish();
    const specId = manifest.partition_spec_id;
    return { specId, file: { ...original, file_path: manifests.uriOf(key) } };
  }

  private async deletesOf(targets: readonly Target[]): Promise<NewFile[]> {
    const { unusedDeletes } = this.context;
    const { formatVersion } = this.table.shape;
    const keyOf = ({ add, uri }: Target): string =>
      `${this.generation} ${formatVersion} ${uri} ${identityOf(add)}`;
    const written = new Map(
      targets.flatMap((target) =>
        unusedDeletes.has(keyOf(target)) ? [[target, unusedDeletes.get(keyOf(target))!]] : [],
      ),
    );
    const pending = targets.filter((target) => !written.has(target));
    const size = formatVersion < 3 ? 1 : VECTORS_PER_PUFFIN;
    const groups = Array.from({ length: Math.ceil(pending.length / size) }, (_, at) =>
      pending.slice(at * size, (at + 1) * size),
    );
    await mapLimited(groups, FILES_AT_ONCE, async (group) => {
      const files =
        formatVersion < 3 ? [await this.writePositions(group[0]!)] : await this.writeVectors(group);
      for (const [at, target] of group.entries())
        written.set(target, {
          specId: target.specId,
          file: {
            content: CONTENT.deletes,
            partition: target.partition,
            record_count: target.add.deletionVector!.cardinality,
            ...files[at]!,
          },
        });
    });
    unusedDeletes.clear();
    for (const [target, file] of written) unusedDeletes.set(keyOf(target), file);
    return targets.map((target) => written.get(target)!);
  }

  private async writePositions({ add, uri }: Target): Promise<StoredDeletes> {
    const { manifests, clock, random } = this.context;
    const encoded = await encodePositionDeletes(
      uri,
      await readVector(manifests.reader, add.deletionVector!),
      () => clock.sleep(0),
    );
    const path = await manifests.write(`${DELETES_FOLDER}positions-${random.uuid()}.parquet`, encoded.bytes);
    return {
      file_path: path,
      file_format: 'PARQUET',
      file_size_in_bytes: encoded.bytes.length,
      ...positionDeleteMetrics(uri, encoded),
    };
  }

  private async writeVectors(targets: readonly Target[]): Promise<StoredDeletes[]> {
    const { manifests, random } = this.context;
    const vectors = await mapLimited(targets, 1, async ({ add, uri }) => ({
      dataFileUri: uri,
      positions: await readVector(manifests.reader, add.deletionVector!),
    }));
    const { bytes, blobs } = encodePuffin(vectors);
    const path = await manifests.write(`${DELETES_FOLDER}vectors-${random.uuid()}.puffin`, bytes);
    return blobs.map(({ offset, length }, at) => ({
      file_path: path,
      file_format: 'PUFFIN',
      file_size_in_bytes: bytes.length,
      column_sizes: [],
      referenced_data_file: targets[at]!.uri,
      content_offset: offset,
      content_size_in_bytes: length,
    }));
  }
}

/** A data file that has a vector. */
interface Target extends Pick<ContentFile, 'partition'> {
  readonly add: DataFile;
  readonly uri: string;
  readonly specId: number;
}

type StoredDeletes = Omit<ContentFile, 'content' | 'partition' | 'record_count'>;

function isListed(file: DataFile): file is ListedFile {
  return 'manifest' in file;
}
