/** `<table>/_iceberg`: its files, and the absolute URIs by which Iceberg names them and the data files. */

import {
  decodeAvro,
  type IcebergSnapshot,
  type ManifestEntry,
  type ManifestFile,
  type MetadataFolder,
} from '@weir/iceberg';
import { messageOf, type Random, WeirError } from '@weir/runtime';
import { keyOfUrl, type ObjectStore, urlOf } from '@weir/store';
import { ICEBERG_FOLDER } from '@weir/table';

export const METADATA_FOLDER = `${ICEBERG_FOLDER}/metadata/`;

const FILE_KINDS = {
  list: { prefix: `${METADATA_FOLDER}snap`, suffix: 'avro' },
  manifest: { prefix: `${METADATA_FOLDER}manifest`, suffix: 'avro' },
  deletes: { prefix: `${ICEBERG_FOLDER}/deletes/positions`, suffix: 'parquet' },
} as const;
const WRITTEN_FILE = /\/(?:snap|manifest|positions)-(\d+)-[\da-f-]{36}\.(?:avro|parquet)$/;

export const START_AGAIN =
  'To publish afresh from the Delta log, drop the table from its catalog without purging, or with no catalog delete its _iceberg/metadata folder.';

/** The sequence number of the only snapshot that could have brought this file in. Undefined for others' files. */
export function sequenceNumberOf(key: string): number | undefined {
  const digits = WRITTEN_FILE.exec(key)?.[1];
  return digits === undefined ? undefined : Number(digits);
}

/** Keys are relative to the Delta table. */
export class IcebergFolder implements MetadataFolder {
  /** The Iceberg table's location. */
  readonly uri: string;
  readonly prefix: string = METADATA_FOLDER;
  readonly damaged = damaged;
  private readonly tableUri: string;

  constructor(
    readonly store: ObjectStore,
    private readonly random: Random,
  ) {
    this.tableUri = urlOf(store);
    this.uri = this.uriOf(ICEBERG_FOLDER);
  }

  /** Iceberg's paths hold the key as it is, with nothing escaped. */
  uriOf(key: string): string {
    return `${this.tableUri}/${key}`;
  }

  /** Undefined for a file outside the table. */
  keyOf(uri: string): string | undefined {
    return keyOfUrl(this.store, uri);
  }

  /** Returns the URI of a new file. */
  async write(kind: keyof typeof FILE_KINDS, sequenceNumber: number, bytes: Uint8Array): Promise<string> {
    const { prefix, suffix } = FILE_KINDS[kind];
    const key = `${prefix}-${sequenceNumber}-${this.random.uuid()}.${suffix}`;
    await this.store.put(key, bytes);
    return this.uriOf(key);
  }

  manifestsOf(snapshot: IcebergSnapshot): Promise<ManifestFile[]> {
    return this.readAvro(snapshot['manifest-list']);
  }

  entriesOf(manifest: ManifestFile): Promise<ManifestEntry[]> {
    return this.readAvro(manifest.manifest_path);
  }

  private async readAvro<T>(uri: string): Promise<T[]> {
    const key = this.keyOf(uri);
    const bytes = key === undefined ? undefined : await this.store.get(key);
    if (!bytes) throw damaged(uri, 'it is missing');
    try {
      return decodeAvro<T>(bytes).records;
    } catch (error) {
      throw damaged(uri, messageOf(error));
    }
  }
}

function damaged(uri: string, reason: string): WeirError {
  return new WeirError('failed', 'iceberg_damaged', `Cannot read ${uri}: ${reason}`, { hint: START_AGAIN });
}
