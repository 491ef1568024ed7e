/** The last half hour of each pipeline, for the charts. Its tables are summed, so hundreds cost no more than one. */

import { type Point, Recent } from '@weir/monitoring';
import type { TableStatus } from '../progress.ts';

export const SAMPLE_EVERY_MS = 2000;
const KEPT_MS = 30 * 60_000;
/** Commits come in steps, so a rate is taken over a few flush intervals. */
const RATE_SAMPLES = 15;

interface Figures {
  records: number;
  lagRecords: number;
}

export class History {
  private readonly samples: Recent<{ atMs: number; byPipeline: Map<string, Figures> }> = new Recent(
    KEPT_MS / SAMPLE_EVERY_MS,
  );

  sample(atMs: number, statuses: readonly TableStatus[]): void {
    const byPipeline = new Map<string, Figures>();
    for (const { config, totals, lagRecords } of statuses) {
      const figures = byPipeline.get(config.name) ?? { records: 0, lagRecords: 0 };
      figures.records += totals.records;
      figures.lagRecords += Number(lagRecords ?? 0n);
      byPipeline.set(config.name, figures);
    }
    this.samples.add({ atMs, byPipeline });
  }

  lag(pipeline: string | undefined): Point[] {
    return this.series('lagRecords', pipeline);
  }

  /** Records a second. */
  throughput(pipeline: string | undefined): Point[] {
    const totals = this.series('records', pipeline);
    return totals.map(({ atMs, value }, index) => {
      const earlier = totals[Math.max(0, index - RATE_SAMPLES)]!;
      // A sum falls when a deleted topic's table leaves it.
      return { atMs, value: (Math.max(0, value - earlier.value) * 1000) / Math.max(1, atMs - earlier.atMs) };
    });
  }

  private series(figure: keyof Figures, only: string | undefined): Point[] {
    return this.samples.items.map(({ atMs, byPipeline }) => {
      let value = 0;
      for (const [name, figures] of byPipeline) if (name === (only ?? name)) value += figures[figure];
      return { atMs, value };
    });
  }
}
