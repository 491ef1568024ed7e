/**
 * Brings the Iceberg table up to a Delta version. Each attempt starts from what the catalog holds, writes only new
 * files, and lands by one compare-and-swap. So a lost race, a lost reply and a death half-way all have one remedy:
 * look again at which Delta version is published.
 */

import { columnMappingMode, type LogSnapshot } from '@weir/delta';
import {
  countsOf,
  currentSnapshot,
  encodeManifestList,
  type IcebergSnapshot,
  type ManifestFile,
  newSnapshotId,
  type TableMetadata,
} from '@weir/iceberg';
import { backoffMs, isTransient, WeirError } from '@weir/runtime';
import type { Snapshot, Table } from '@weir/table';
import { type IcebergOptions, IcebergTable } from '../iceberg-table.ts';
import { type Layout, layoutOf } from '../layout.ts';
import {
  changedProperties,
  deltaSnapshot,
  deltaVersionOf,
  FIXED_PROPERTIES,
  foreignChange,
  isOfTable,
  keepsManifests,
  lastPublished,
  readsHistory,
  versionSummary,
} from '../ownership.ts';
import { nextStep, type Step } from './changes.ts';
import { planExpiry, settingsOf } from './settings.ts';
import { ManifestIndex, SnapshotWriter } from './snapshot-writer.ts';

/** One call at a time. */
export class Publisher {
  /** The Delta version that the Iceberg table showed when it was last seen. */
  publishedVersion: number | undefined;
  private readonly iceberg: IcebergTable;
  private readonly index = new ManifestIndex();
  private lastSeen: TableMetadata | undefined;
  private lastList: { readonly uri: string; readonly manifests: readonly ManifestFile[] } | undefined;

  constructor(
    private readonly table: Table,
    private readonly options: IcebergOptions,
  ) {
    this.iceberg = new IcebergTable(table, options);
  }

  /** Returns once Iceberg shows that version or a later one, and has no snapshot that is due to expire. */
  async publish(version: Snapshot): Promise<void> {
    const target = deltaSnapshot(version);
    const { clock, random } = this.options;
    const startedMs = clock.nowMs();
    for (let retries = 0; ; ) {
      try {
        if (await this.advance(target)) return;
      } catch (error) {
        const { retry } = settingsOf(target.metadata, this.lastSeen);
        const waitMs = backoffMs(retry, retries, random);
        const isLate = clock.nowMs() + waitMs - startedMs > retry.totalTimeoutMs;
        if (!isTransient(error)) throw error;
        if (retries++ >= retry.retries || isLate) return this.giveUp(target, error);
        await clock.sleep(waitMs);
      }
    }
  }

  /** The last attempt may have landed unheard, or lost to a process that published the same version. */
  private async giveUp(target: LogSnapshot, error: WeirError): Promise<void> {
    const base = await this.look().catch(() => undefined);
    if (!base || !this.shows(base, target)) throw error;
    await this.iceberg.catalog.repair();
  }

  /** Makes at most one commit. Returns whether the work is done. */
  private async advance(target: LogSnapshot): Promise<boolean> {
    if (!(await this.iceberg.isWanted())) return true;
    const found = await this.look();
    await this.iceberg.mark(found === undefined);
    if (found && this.shows(found, target)) {
      await this.iceberg.catalog.repair();
      await this.expire(found, target);
      return true;
    }
    const base = found ?? (await this.create(target));
    const layout = layoutOf(target, base);
    const from =
      isOfTable(base, target) && keepsManifests(base, layout, target) ? this.publishedVersion : undefined;
    const step = from === undefined ? undefined : await nextStep(this.table.store, from, target.version);
    if (step) {
      await this.commitSnapshot(base, target, layout, step);
      return step.version === target.version;
    }
    // Files are listed from the newest version, which VACUUM cannot have touched.
    const newest = deltaSnapshot((await this.table.load()) ?? target);
    await this.commitSnapshot(base, newest, layoutOf(newest, base), undefined);
    return true;
  }

  private async look(): Promise<TableMetadata | undefined> {
    const metadata = await this.iceberg.load();
    this.lastSeen = metadata;
    this.publishedVersion = deltaVersionOf(metadata && lastPublished(metadata));
    const foreign = metadata && foreignChange(metadata, this.iceberg.catalog.name);
    if (foreign) throw foreign;
    return metadata;
  }

  private shows(base: TableMetadata, target: LogSnapshot): boolean {
    return isOfTable(base, target) && (this.publishedVersion ?? -1) >= target.version;
  }

  private async create(target: LogSnapshot): Promise<TableMetadata> {
    const layout = layoutOf(target, undefined);
    // A catalog renumbers the columns. Where the files fix their ids, the first commit puts those back, and a
    // spec made before that would be left pointing at the wrong ones.
    const hasFixedIds = columnMappingMode(target.metadata) !== 'none' && this.table.iceberg?.catalog;
    const spec = hasFixedIds ? { ...layout.spec, fields: [] } : layout.spec;
    const created = await this.iceberg.catalog.create({ ...layout, spec }, FIXED_PROPERTIES);
    if (!created) throw this.lostRace();
    return this.iceberg.located(created);
  }

  /** Without a step, the snapshot lists all of the version's files anew. */
  private async commitSnapshot(
    base: TableMetadata,
    delta: LogSnapshot,
    layout: Layout,
    step: Step | undefined,
  ): Promise<void> {
    const { clock, random } = this.options;
    const { folder, catalog } = this.iceberg;
    const settings = settingsOf(delta.metadata, base);
    const parent = currentSnapshot(base);
    const id = newSnapshotId(random);
    const identity = { id, sequenceNumber: base['last-sequence-number'] + 1 };
    const draft = { folder, clock, delta, layout, identity };
    const writer = new SnapshotWriter(draft, this.index);
    const inherited = step && parent ? await this.manifestsOf(parent) : [];
    this.index.keepOnly(inherited);
    const manifests = await (step ? writer.writeStep(inherited, step, settings) : writer.writeAll());
    const version = (step ?? delta).version;
    const snapshot: IcebergSnapshot = {
      'snapshot-id': id,
      'parent-snapshot-id': parent?.['snapshot-id'],
      'sequence-number': identity.sequenceNumber,
      // Readers refuse a table whose times go backwards, as they could between two machines.
      'timestamp-ms': Math.max(clock.nowMs(), base['last-updated-ms']),
      'manifest-list': await folder.write(
        'list',
        identity.sequenceNumber,
        encodeManifestList(manifests, identity, parent?.['snapshot-id']),
      ),
      'schema-id': layout.schema['schema-id'],
      summary: {
        operation:
          step?.operation ?? (parent || manifests.some(({ content }) => content) ? 'overwrite' : 'append'),
        ...versionSummary(version),
        ...countsOf(manifests, id),
      },
    };
    const properties = changedProperties(base, layout, delta);
    const retention = readsHistory(base, layout)
      ? settings
      : { ...settings, minSnapshots: 1, maxSnapshots: 1 };
    const expired = planExpiry(base, snapshot, retention, clock.nowMs());
    if ((await catalog.commit(base, { layout, properties, snapshot, expired })) === 'conflict')
      throw this.lostRace();
    this.lastList = { uri: snapshot['manifest-list'], manifests };
    this.publishedVersion = version;
  }

  /** For a table that has gone quiet. If the commit loses, the winner has done the same. */
  private async expire(base: TableMetadata, target: LogSnapshot): Promise<void> {
    if (this.publishedVersion !== target.version) return;
    const expired = planExpiry(
      base,
      undefined,
      settingsOf(target.metadata, base),
      this.options.clock.nowMs(),
    );
    if (expired.length === 0) return;
    await this.iceberg.catalog.commit(base, {
      layout: layoutOf(target, base),
      properties: {},
      snapshot: undefined,
      expired,
    });
  }

  private async manifestsOf(snapshot: IcebergSnapshot): Promise<readonly ManifestFile[]> {
    const { lastList } = this;
    return lastList?.uri === snapshot['manifest-list']
      ? lastList.manifests
      : this.iceberg.folder.manifestsOf(snapshot);
  }

  private lostRace(): WeirError {
    const message = `Other processes kept committing to the Iceberg table ${this.iceberg.catalog.name} first`;
    return new WeirError('transient', 'iceberg_contention', message, {
      hint: 'Raise commit.retry.num-retries.',
    });
  }
}
