/** Registers in Glue or Unity Catalog each Delta table that one run opens, if its config asks for that. */
import { Registration, TableEntry } from '@weir/catalogs';
import { type PipelineConfig, variantsOf } from '@weir/config';
import type { DeltaTableOptions } from '@weir/delta';
import { DEAD_LETTER_FOLDER } from '@weir/ledger';
import { pipelinesAt } from './pipelines-at.ts';

export class Registering {
  private readonly pipelines: readonly PipelineConfig[];
  /** By the table's location. Two pipelines may give one table two names. */
  private readonly tables: Map<string, Registration[]> = new Map();
  private readonly silentAtMs: Map<string, number> = new Map();

  constructor(
    pipelines: readonly PipelineConfig[],
    /** Whether a table that is only read is registered too. */
    private readonly catchesUp: boolean,
  ) {
    this.pipelines = pipelines.filter((pipeline) =>
      variantsOf(pipeline).some(({ table }) => table.catalog && table.format === 'delta'),
    );
  }

  /** The options with which the table's versions are followed, and a managed table is never written. */
  applyTo(options: DeltaTableOptions): DeltaTableOptions {
    const isDeadLetters = options.store.location.endsWith(`/${DEAD_LETTER_FOLDER}`);
    const registrations = this.registrationsOf(options, isDeadLetters);
    if (registrations.length === 0) return options;
    return {
      ...options,
      store: registrations.reduce((store, each) => each.guard(store), options.store),
      onSnapshot: (snapshot, after): void => {
        options.onSnapshot?.(snapshot, after);
        if (isDeadLetters || (after === 'load' && !this.catchesUp)) return;
        for (const each of registrations) each.follow(snapshot);
      },
    };
  }

  /** It never rejects. */
  async finish(): Promise<void> {
    await Promise.all([...this.tables.values()].flat().map((each) => each.finish()));
  }

  private registrationsOf(
    { store, clock, random, logger }: DeltaTableOptions,
    isDeadLetters: boolean,
  ): Registration[] {
    const rootOf = (url: string): string => (isDeadLetters ? url.slice(0, url.lastIndexOf('/')) : url);
    const location = rootOf(store.location);
    const known = this.tables.get(location);
    if (known || this.pipelines.length === 0) return known ?? [];
    const place = { location, url: store.url && rootOf(store.url) };
    const env = { clock, random, logger: logger.child({ table: location }), silentAtMs: this.silentAtMs };
    const registrations = pipelinesAt(this.pipelines, location)
      .flatMap(({ table }) => TableEntry.of(table, place) ?? [])
      .map((entry) => new Registration(entry, env));
    this.tables.set(location, registrations);
    return registrations;
  }
}
