/** The real tables, with each commit labelled, so that its outcome can be held against what is stored. */
import { DeltaTable } from '@weir/delta';
import { IcebergTable, openInCatalog } from '@weir/iceberg';
import type { TableAccess } from '@weir/sink';
import type { Change, CommitOutcome, Table } from '@weir/table';
import { TABLE_LOCATION } from './bucket.ts';
import { CATALOG_URI, TABLE_NAME } from './catalog-server.ts';
import { ProcessStore } from './process-store.ts';
import type { SimulatedProcess } from './simulated-process.ts';

export function openWatched(process: SimulatedProcess, location: string, access: TableAccess): Table {
  const { world, env } = process;
  const options = { clock: env.clock, random: env.random, ...access };
  const store = new ProcessStore(process, location);
  if (world.home === 'delta') {
    const table = new DeltaTable({ ...options, store });
    table.commitActions = watched(process, table.commitActions.bind(table));
    return table;
  }
  const table =
    world.home === 'iceberg folder'
      ? new IcebergTable({ ...options, store })
      : openInCatalog({
          ...options,
          config: { uri: CATALOG_URI },
          name: TABLE_NAME + location.slice(TABLE_LOCATION.length + 1),
          location,
          url: location,
          openStore: () => store,
          send: (request) => world.catalog.send(process, request),
        });
  table.commit = watched(process, table.commit.bind(table));
  return table;
}

type Commit<Base, C> = (base: Base, change: C) => Promise<CommitOutcome>;

function watched<Base, C extends Pick<Change, 'operation' | 'notes'>>(
  process: SimulatedProcess,
  commit: Commit<Base, C>,
): Commit<Base, C> {
  return async (base, change) => {
    const call = `${process.name}#${++process.commitCalls}`;
    const outcome = await commit(base, { ...change, notes: { ...change.notes, call } });
    process.trace(`is told that its ${change.operation} (${call}) is ${outcome.kind}`);
    process.world.count(`outcome: ${outcome.kind}`);
    process.world.check(() => process.world.model.noteOutcome(call, outcome));
    return outcome;
  };
}
