/** Keeps one table's entry current beside the work on the table. Only a managed entry ever fails that work. */
import { isDeepStrictEqual } from 'node:util';
import {
  backoffMs,
  type Clock,
  hasCode,
  isTransient,
  type Logger,
  messageOf,
  type Random,
  type RetryPolicy,
  Wakeup,
  WeirError,
} from '@weir/runtime';
import type { ObjectStore } from '@weir/store';
import type { Snapshot } from '@weir/table';
import type { TableEntry } from './table-entry.ts';

const RETRY: RetryPolicy = { retries: Infinity, minWaitMs: 500, maxWaitMs: 30_000 };
/** Someone may drop the entry, or an instance that was behind may have created it. */
const LOOK_AGAIN_MS = 600_000;
/** How long a table's first write waits to learn whether the table is managed. */
const ADMISSION_WAIT_MS = 5000;
/** After a catalog has made one table wait in vain, the others do not wait for this long. */
const SILENCE_MS = 60_000;
const WRITES = new Set<unknown>(['put', 'create', 'startUpload', 'delete']);

export interface Surroundings {
  readonly clock: Clock;
  readonly random: Random;
  readonly logger: Logger;
  /** By a catalog's address: when it last made a write wait in vain. */
  readonly silentAtMs: Map<string, number>;
}

export class Registration {
  private newest: Snapshot | undefined;
  private registered: { readonly snapshot: Snapshot; readonly atMs: number } | undefined;
  private running: Promise<void> | undefined;
  private admission: Promise<void> | undefined;
  private refusal: WeirError | undefined;
  private isFinishing = false;
  private warned: { readonly message: string; readonly atMs: number } | undefined;
  private readonly wakeup: Wakeup;

  constructor(
    private readonly entry: TableEntry,
    private readonly env: Surroundings,
  ) {
    this.wakeup = new Wakeup(env.clock);
  }

  /** The same store, but each write first makes sure that the table is not managed. */
  guard(store: ObjectStore): ObjectStore {
    return new Proxy(store, {
      get: (target, name): unknown => {
        const member = Reflect.get(target, name);
        if (typeof member !== 'function') return member;
        if (name === 'child') return (folder: string): ObjectStore => this.guard(target.child(folder));
        if (!WRITES.has(name)) return member.bind(target);
        return async (...args: unknown[]): Promise<unknown> => {
          this.admission ??= this.admit();
          await this.admission;
          if (this.refusal) throw this.refusal;
          return member.apply(target, args);
        };
      },
    });
  }

  follow(snapshot: Snapshot): void {
    if (snapshot.id !== this.newest?.id || snapshot.version >= this.newest.version) this.newest = snapshot;
    if (this.running || !this.isDue) return;
    this.running = this.run();
  }

  /** Tries once more, at once, if the entry is behind. It never rejects. */
  async finish(): Promise<void> {
    this.isFinishing = true;
    this.wakeup.notify();
    await this.running;
  }

  private get isDue(): boolean {
    const { newest, registered } = this;
    if (registered === undefined || this.env.clock.nowMs() - registered.atMs > LOOK_AGAIN_MS) return true;
    const { id, fields, partitionColumns } = registered.snapshot;
    return (
      newest!.id !== id ||
      !isDeepStrictEqual([newest!.fields, newest!.partitionColumns], [fields, partitionColumns])
    );
  }

  private async admit(): Promise<void> {
    const { clock, silentAtMs } = this.env;
    const { address } = this.entry.catalog;
    const answered = new AbortController();
    void this.entry
      .find()
      .catch((error: unknown) => this.noteRefusal(error))
      .finally(() => answered.abort());
    if (clock.nowMs() - (silentAtMs.get(address) ?? -Infinity) < SILENCE_MS) return;
    await clock.sleep(ADMISSION_WAIT_MS, answered.signal);
    if (!answered.signal.aborted) silentAtMs.set(address, clock.nowMs());
  }

  private async run(): Promise<void> {
    for (let failures = 0; this.isDue; ) {
      const isLastTry = this.isFinishing;
      const fault = await this.register(this.newest!);
      if (fault === undefined) continue;
      // A try that was already under way counts as the last, unless it failed at once.
      if (isLastTry || (this.isFinishing && fault.tookMs > ADMISSION_WAIT_MS)) break;
      await this.wakeup.wait(
        fault.isPassing ? backoffMs(RETRY, failures++, this.env.random) : RETRY.maxWaitMs,
      );
    }
    this.running = undefined;
  }

  private async register(snapshot: Snapshot): Promise<{ isPassing: boolean; tookMs: number } | undefined> {
    const { clock, logger } = this.env;
    const { label } = this.entry.catalog;
    const startMs = clock.nowMs();
    try {
      const isCurrent = await this.entry.register(snapshot);
      if (!this.registered) logger.info(`Registered as ${label}`);
      if (!isCurrent) {
        const hint = 'On Databricks, run MSCK REPAIR TABLE with SYNC METADATA.';
        this.warn(
          `${label} keeps older columns, since that server cannot change them`,
          'catalog_columns_differ',
          hint,
        );
      }
      this.registered = { snapshot, atMs: clock.nowMs() };
      return undefined;
    } catch (error) {
      this.noteRefusal(error);
      const { code = 'catalog_unavailable', hint = undefined } = error instanceof WeirError ? error : {};
      this.warn(messageOf(error), code, hint);
      return { isPassing: isTransient(error), tookMs: clock.nowMs() - startMs };
    }
  }

  /** The retries of many tables would otherwise fill the log. */
  private warn(message: string, code: string, hint: string | undefined): void {
    const atMs = this.env.clock.nowMs();
    if (this.warned?.message === message && atMs - this.warned.atMs < LOOK_AGAIN_MS) return;
    this.warned = { message, atMs };
    this.env.logger.warn(message, { code, hint });
  }

  private noteRefusal(error: unknown): void {
    if (hasCode(error, 'catalog_managed')) this.refusal = error;
  }
}
