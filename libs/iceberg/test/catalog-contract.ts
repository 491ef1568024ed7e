/** What Weir relies on in a REST catalog. The one in memory and Iceberg's reference catalog both pass it. */
import { describe, expect, it } from 'vitest';
import { describeTableContract } from '../../table/test/table-contract.ts';
import { reserveTable } from '../src/catalog/placeholder.ts';
import { currentSchema, defaultSpec } from '../src/format/metadata.ts';
import { type Place, Pond } from './pond.ts';

export function describeCatalogContract(name: string, newPlace: () => Place) {
  describeTableContract(`Iceberg in ${name}`, () => newPlace().open);

  describe(`${name}, as a catalog`, () => {
    it('creates a table once, and says that there is none before', async () => {
      const { catalog } = newPlace();
      expect(await catalog().load()).toBeUndefined();
      const tables = await Promise.all([catalog(), catalog(), catalog()].map(reserveTable));
      expect(new Set(tables.map((each) => each['table-uuid'])).size).toBe(1);
    });

    it('takes a snapshot with its properties, and neither from a stale commit or a second copy', async () => {
      const place = newPlace();
      await Pond.create(place);
      const catalog = place.catalog();
      const base = await catalog.load();
      const current = base.snapshots.find((each) => each['snapshot-id'] === base['current-snapshot-id']);
      const update = (id) => ({
        layout: {
          schema: currentSchema(base),
          spec: defaultSpec(base),
          lastColumnId: base['last-column-id'],
        },
        properties: { winner: String(id) },
        snapshot: {
          ...current,
          'snapshot-id': id,
          'parent-snapshot-id': current['snapshot-id'],
          'sequence-number': base['last-sequence-number'] + 1,
        },
        expired: [],
      });
      const id = 2n ** 63n - 1n;
      expect(await catalog.commit(base, update(id))).toMatchObject({ 'current-snapshot-id': id });
      expect([await catalog.commit(base, update(id)), await catalog.commit(base, update(7))]).toEqual([
        'conflict',
        'conflict',
      ]);
      expect((await catalog.load()).properties.winner).toBe(String(id));

      // A rollback makes the requirements hold again, so only the sequence number keeps a late copy out.
      await place.foreign().rollBack();
      expect(catalog.mayAccept(base, await catalog.load())).toBe(false);
      expect(await catalog.commit(base, update(7))).toBe('conflict');
    });

    it("keeps the ledger through another engine's rewrite and expiry", async () => {
      const pond = await Pond.create(newPlace());
      await pond.append(4, 5);
      await pond.foreign.deleteWhereEqual(['id'], [[2n]]);
      expect(await pond.ids()).toEqual([1, 3, 4, 5]);
      for (let round = 0; round < 3; round++) expect(await pond.foreign.rewriteDataFiles()).toBe(true);
      expect(await pond.foreign.expireSnapshots()).toBe(true);

      expect((await pond.metadata()).snapshots).toHaveLength(1);
      expect(await pond.state()).toEqual({ offset: 5n, restored: undefined });
      await pond.append(2);
      expect(await pond.ids()).toEqual([1, 2, 3, 4, 5]);
    });

    it.each([
      ['a rollback', (foreign) => foreign.rollBack()],
      ['CREATE OR REPLACE', (foreign) => foreign.createOrReplace([[9n, 'day']])],
    ])('shows %s, even under later commits and expiry', async (_, act) => {
      const pond = await Pond.create(newPlace());
      const { version, snapshot } = await pond.append(4);
      await act(pond.foreign);
      await pond.foreign.append([[8n, 'day']]);
      await pond.foreign.append([[7n, 'day']]);
      await pond.foreign.expireSnapshots();

      expect(await pond.state()).toEqual({ offset: 4n, restored: BigInt(version) });
      expect(await pond.table.commit(snapshot, await pond.batch(snapshot, 5))).toMatchObject({
        kind: 'conflict',
      });
      await pond.table.commit(await pond.table.load(), { operation: 'OPTIMIZE' });
      expect(await pond.state()).toEqual({ offset: 4n, restored: BigInt(version) });
    });
  });
}
