import { DeltaTable } from '@weir/delta';
import { decodeAvro } from '@weir/iceberg';
import { pendingOutboxKeys } from '@weir/ledger';
import { deleteRows, optimizeTable, vacuumTable } from '@weir/maintenance';
import { Publisher } from '@weir/mirror';
import { silentLogger, systemClock, systemRandom } from '@weir/runtime';
import { changeProperties } from '@weir/table';
import { parquetReadObjects } from 'hyparquet';
import { compressors } from 'hyparquet-compressors';
import { expect, it } from 'vitest';
import { all } from '../../libs/maintenance/test/lake.ts';

import { memoryWorld } from '../../services/ingester/test/world.ts';

const EMAIL = 'ana@mail.test';
const TWO_DAYS_MS = 2 * 86_400_000;
const chore = { clock: systemClock, random: systemRandom, retry: { retries: 0, minWaitMs: 1, maxWaitMs: 1 } };

/** Which kinds of stored object hold the address, in their bytes or in any value of a Parquet or Avro file. */
async function placesOf(store) {
  const places = new Set();
  for (const { key } of await all(store.list(''))) {
    const bytes = await store.get(key);
    const file = Uint8Array.from(bytes).buffer;
    const rows = key.endsWith('.parquet') ? await parquetReadObjects({ file, compressors, utf8: false }) : [];
    if (!holdsEmail([bytes, rows, key, key.endsWith('.avro') && decodeAvro(bytes)])) continue;
    const folder = key.replace(/[^/]*$/, '');
    places.add(key.includes('.checkpoint.') ? `${folder}checkpoint` : folder || 'data');
  }
  return [...places].sort();
}

function holdsEmail(value) {
  if (typeof value === 'string' || value instanceof Uint8Array) return Buffer.from(value).includes(EMAIL);
  return typeof value === 'object' && value !== null && Object.values(value).some(holdsEmail);
}

it.each(['true', 'false'])(
  'erases a person by the documented steps, with deletion vectors %s',
  async (vectors) => {
    const world = memoryWorld();
    const properties = {
      'delta.enableDeletionVectors': vectors,
      'delta.enableChangeDataFeed': 'true',
      'delta.checkpointInterval': '2',
    };
    const settings = { table: { columns: { id: 'long', email: 'string' }, properties } };
    for (const id of [1, 3]) {
      const values = [
        JSON.stringify({ id, email: EMAIL }),
        JSON.stringify({ id: id + 1, email: 'zoe@mail.test' }),
        Buffer.concat([Buffer.from(`{"email":"${EMAIL}`), Buffer.of(0xff)]),
        'not JSON',
      ];
      world.log().append(values.map((value) => ({ value })));
      await world.catchUp(settings);
    }
    const { deadLetters } = world.tables;
    const main = new DeltaTable({ ...chore, store: world.store, logger: silentLogger, iceberg: {} });
    await new Publisher(main, chore).publish(await main.load());
    await deleteRows(main, { ...chore, where: `email = '${EMAIL}'` });
    await deleteRows(deadLetters, { ...chore, where: `contains(hex(value), hex('${EMAIL}'))` });
    const logs = ['_dead_letters/_delta_log/', '_delta_log/', '_delta_log/checkpoint'];
    const files = ['_change_data/', '_dead_letters/', '_iceberg/metadata/', '_weir/outbox/', 'data'];
    expect(await placesOf(world.store)).toEqual([...logs, ...files].sort());

    await changeProperties(main, { 'weir.iceberg.maxSnapshots': '1' });
    const spare = async ({ txns }) => pendingOutboxKeys(txns, (await deadLetters.load()).txns);
    for (const table of [main, deadLetters]) {
      await optimizeTable(table, chore);
      await vacuumTable(table, { ...chore, retainMs: 0, force: true, spare });
      await table.idle();
    }
    expect(await placesOf(world.store)).toEqual(logs);

    const clock = { ...systemClock, nowMs: () => Date.now() + TWO_DAYS_MS };
    for (const table of [main, deadLetters]) {
      await changeProperties(table, {
        'delta.checkpointInterval': '1',
        'delta.logRetentionDuration': 'interval 1 hour',
      });
      await table.idle();
      await new DeltaTable({ ...chore, clock, store: table.store, logger: silentLogger }).cleanUpLog();
    }
    expect(await placesOf(world.store)).toEqual([]);
    expect([await world.ids(), await world.deadOffsets()]).toEqual([
      [2, 4],
      [3, 7],
    ]);
  },
);
