/** Any engine can open the newest version at any moment, and each checkpoint says what the log said. */
import type { StoreChange } from '../../world/bucket.ts';
import type { DeltaModel } from '../delta-model.ts';
import type { Model, Rule } from '../model.ts';
import { readColumns } from '../table-model.ts';
import { Violation } from '../violation.ts';

const RULE = 'readable log';

interface CheckpointRow {
  readonly add?: { readonly path: string } | null;
  readonly txn?: { readonly appId: string; readonly version: bigint } | null;
}

export class ReadableLog implements Rule {
  /** Entries written under names that clean-up had freed. They are no part of the table. */
  private readonly strays: WeakSet<Uint8Array> = new WeakSet();
  private readonly written: Set<string> = new Set();

  constructor(private readonly model: Model) {}

  async afterChange({ key, writer, before, after }: StoreChange): Promise<void> {
    const { main, deadLetters, world } = this.model;
    if (!key.includes('_delta_log/0')) return;
    const table = (key.startsWith(deadLetters.folder) ? deadLetters : main) as DeltaModel;
    if (after === undefined) {
      world.count('deleted: log file');
      return this.checkReplayable(table);
    }
    if (before !== undefined) throw new Violation(RULE, `${writer.name} overwrote ${key}`);
    const checkpointVersion = table.versionOf(key, 'checkpoint.parquet');
    if (checkpointVersion !== undefined) return this.checkCheckpoint(table, checkpointVersion, after);
    if (this.written.has(key)) {
      this.strays.add(after);
      world.count('claim of a freed name');
      world.trace('TABLE', `${key} had been freed by clean-up, so this entry does not count`);
    }
    this.written.add(key);
  }

  private checkReplayable(table: DeltaModel): void {
    const { objects } = this.model.world.bucket;
    for (let version = table.newest.version; version >= 0; version--) {
      if (objects.has(table.logKey(version, 'checkpoint.parquet'))) return;
      const entry = objects.get(table.logKey(version, 'json'));
      if (entry === undefined || this.strays.has(entry)) {
        throw new Violation(RULE, `${table.logKey(version, 'json')} is gone, and no checkpoint covers it`);
      }
    }
  }

  private async checkCheckpoint(table: DeltaModel, version: number, bytes: Uint8Array): Promise<void> {
    this.model.world.count('checkpoint');
    const rows: CheckpointRow[] = await readColumns(bytes, ['add', 'txn']);
    const found = new Set(
      rows.flatMap(({ add, txn }) => {
        if (add) return table.folder + decodeURIComponent(add.path);
        return txn ? `${txn.appId}=${txn.version}` : [];
      }),
    );
    const { files, txns } = table.versions[version]!;
    const expected = new Set([...files, ...Array.from(txns, (pair) => pair.join('='))]);
    const wrong = [...found, ...expected].find((item) => found.has(item) !== expected.has(item));
    if (wrong === undefined) return;
    const key = table.logKey(version, 'checkpoint.parquet');
    throw new Violation(RULE, `${key} ${found.has(wrong) ? 'has' : 'lacks'} ${wrong}, unlike the log`);
  }
}
