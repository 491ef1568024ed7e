/** A service's outside world, once for each version of its config that is still in use. */
import type { WeirConfig } from '@weir/config';
import type { Publishing } from '@weir/opener';
import type { Environment } from '@weir/sink';
import { type CallOptions, type System, type Use, withSystem } from '../system.ts';

interface Closer {
  readonly hurry: AbortController;
  close(): Promise<void>;
}

export class Systems {
  private readonly open: Map<System, Closer> = new Map();

  constructor(
    private readonly options: CallOptions,
    private readonly use: Use,
  ) {}

  /** The tables that any of them publishes. */
  get tables(): Publishing['tables'] {
    return new Map([...this.open.keys()].flatMap(({ publishing }) => [...publishing.tables]));
  }

  /** Rejects if the config's stores cannot be set up. */
  add(config: WeirConfig): Promise<System> {
    const hurry = new AbortController();
    const signal = AbortSignal.any([hurry.signal, ...(this.options.signal ? [this.options.signal] : [])]);
    const options = { ...this.options, signal, ownsProcess: false };
    return new Promise((resolve, reject) => {
      const hold = (system: System): Promise<void> =>
        new Promise((release) => {
          const close = (): Promise<void> => {
            release();
            return closed;
          };
          this.open.set(system, { hurry, close });
          resolve(system);
        });
      const closed = withSystem(config, options, this.use, hold);
      closed.catch(reject);
    });
  }

  /** What these have not published, the ones that stay will. */
  async closeAllBut(used: ReadonlySet<Environment>): Promise<void> {
    for (const [system, { hurry, close }] of this.open) {
      if (used.has(system.env)) continue;
      hurry.abort();
      await close();
      this.open.delete(system);
    }
  }

  async close(): Promise<void> {
    await Promise.all([...this.open.values()].map(({ close }) => close()));
  }
}
