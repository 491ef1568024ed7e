/** A pipeline that explodes, transforms or drops, in memory, with every command that must understand it. */
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { formatValue, valueAt } from '@weir/columns';
import { deleteRows } from '@weir/maintenance';
import { silentLogger, systemClock, systemRandom } from '@weir/runtime';
import { readFileRows } from '@weir/table';
import { onTestFinished } from 'vitest';
import { rebuildRange } from '../src/rebuild/rebuild.ts';
import { absenceRules, contentRules } from '../src/verify/rules.ts';
import { verifyPipeline } from '../src/verify/verify.ts';
import { once, Workshop } from './workshop.ts';

const retry = { retries: 50, minWaitMs: 1, maxWaitMs: 5 };

export function moduleOf(text, name = 'shape.mjs') {
  const folder = mkdtempSync(join(tmpdir(), 'weir-transform-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}

export class Reshaper extends Workshop {
  constructor(public settings) {
    super(1);
  }

  /** `more` is laid over the settings, and columns are inferred unless they say otherwise. */
  config(more = {}) {
    const settings = { ...this.settings, ...more };
    return super.config({ ...settings, table: { columns: undefined, ...settings.table } });
  }

  produce(...values) {
    const text = (part) =>
      typeof part === 'string' || !part || part instanceof Uint8Array ? part : JSON.stringify(part);
    const records = values.map((each) => (each?.record ? each.record : { value: each }));
    this.log().append(
      records.map(({ key, value, headers }) => ({ key: text(key), value: text(value), headers })),
    );
  }

  send(...values) {
    this.produce(...values);
    return this.catchUp();
  }

  /** Sorted, each as its values joined by spaces. */
  async read(names, which = 'main') {
    const table = this.tables[which];
    const snapshot = await table.load();
    const rows = [];
    for await (const file of snapshot?.liveFiles() ?? []) {
      for await (const { columns, length } of readFileRows(table.store, snapshot, file, names.split(' '))) {
        const text = (column, row) => {
          const value = valueAt(column, row);
          return value instanceof Uint8Array
            ? Buffer.from(value).toString()
            : formatValue(column.type, value);
        };
        for (let row = 0; row < length; row++)
          rows.push(columns.map((column) => text(column, row)).join(' '));
      }
    }
    return rows.sort();
  }

  letters(names = '_kafka_offset _kafka_item error_code') {
    return this.read(names, 'deadLetters');
  }

  async columns() {
    return (await this.open().load()).fields.map(({ name }) => name).filter((name) => !name.startsWith('_'));
  }

  replay(more = {}, options = {}) {
    return super.replay(more, { connect: () => this.kafka, ...options });
  }

  rebuild(more = {}, { hook = undefined, ...options } = {}) {
    const range = { fromMs: 0, toMs: Date.now() + 1000, addsMissing: false, maxBatchBytes: 1 << 20 };
    const request = {
      config: this.config(more),
      access: { retry, logger: silentLogger },
      cluster: this.kafka,
      retry: once,
    };
    return rebuildRange(this.env(hook), { ...request, ...range, ...options });
  }

  erase(where) {
    return deleteRows(this.open(), { where, clock: systemClock, random: systemRandom, retry });
  }

  verify(more = {}) {
    const config = this.config(more);
    return verifyPipeline({
      pipeline: config.name,
      tables: this.tables,
      cluster: this.kafka,
      rulesFor: (snapshot) => absenceRules({ config }, snapshot, Date.now()),
      contentsFor: (snapshot) => contentRules({ config }, snapshot),
      retry: once,
    });
  }

  /** The kinds of what the audit finds, with a `?` before each that it could not check. */
  async findings(more = {}) {
    const { faults, notChecked } = await this.verify(more);
    return [...faults.map(({ kind }) => kind), ...notChecked.map(({ kind }) => `?${kind}`)];
  }

  async files(which = 'main') {
    const files = [];
    for await (const file of (await this.tables[which].load()).liveFiles()) files.push(file);
    return files;
  }

  /** As a fault would, with no trace of a delete. */
  async lose(which = 'main') {
    const table = this.tables[which];
    await table.commit(await table.load(), { operation: 'WRITE', removes: await this.files(which) });
  }

  async repeatFiles() {
    const adds = [];
    for (const file of await this.files()) {
      await this.store.put(`copy-${file.path}`, await this.store.get(file.path));
      adds.push({ ...file, path: `copy-${file.path}` });
    }
    await this.open().commit(await this.open().load(), { operation: 'WRITE', adds });
  }
}
