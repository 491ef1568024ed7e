/** Keeps the jobs of a config running while the config and its secrets change. Only the jobs that differ restart. */
import { ConfigVersion, type WeirConfig } from '@weir/config';
import { isTransient, Wakeup, WeirError, withHeapKept } from '@weir/runtime';
import type { Environment } from '@weir/sink';
import type { CallOptions, Use } from '../system.ts';
import { ConfigWatch } from './config-watch.ts';
import { Systems } from './systems.ts';

const LOOK_EVERY_MS = 1000;
/** Kubernetes takes a minute or two to bring a changed Secret into a pod. */
const ROTATION_PATIENCE_MS = 5 * 60_000;

/** The reason with which a job's signal aborts when the process goes on. */
export const RELOAD = 'reload';

export interface ServiceOptions extends CallOptions {
  /** Reload the config whenever its file changes. */
  readonly watchConfig?: boolean | undefined;
  /** Given a function that reloads the config file, as SIGHUP does for the command. */
  readonly onReloadable?: ((reload: () => void) => void) | undefined;
}

/** What a reload keeps or restarts as one: a pipeline, or the maintenance of a location. */
export interface Job {
  readonly name: string;
  /** The job restarts when this changes. */
  readonly stamp: string;
  /** Throws what the job would stop with at once. It changes nothing. */
  check(env: Environment, signal: AbortSignal): Promise<void>;
  /** `onStop` is given what logs the stop, if that is news. */
  start(env: Environment, signal: AbortSignal, onStop: (log?: () => void) => void): RunningJob;
}

export interface RunningJob {
  /** Settles after the signal. Before it, only a bug rejects it. */
  readonly ended: Promise<void>;
  /** Set while all of it is stopped, and only looks whether it can resume. */
  stop(): WeirError | undefined;
  /** Whether its credentials have been accepted. */
  hasWorked(): boolean;
}

export interface JobPlan {
  readonly jobs: readonly Job[];
  /** Called when the jobs that go have ended, and before the new ones start. */
  prepare(): Promise<void>;
}

/** Throws the version's mistakes, and changes nothing. */
export type JobPlanner = (version: ConfigVersion, env: Environment) => Promise<JobPlan>;

interface Started extends RunningJob {
  readonly stamp: string;
  readonly env: Environment;
  readonly end: AbortController;
}

export async function withService<T>(
  config: WeirConfig,
  options: ServiceOptions,
  { use, isOneShot }: { readonly use: Use; readonly isOneShot: boolean },
  work: (service: Service) => Promise<T>,
): Promise<T> {
  const version = new ConfigVersion(config);
  if (options.watchConfig && (isOneShot || !version.file)) {
    const why = isOneShot ? 'does not go with a run that ends by itself' : 'needs a config file';
    throw new WeirError('usage', 'bad_flags', `--watch-config ${why}`);
  }
  const systems = new Systems(options, use);
  const { env } = await systems.add(config);
  const run = (): Promise<T> => work(new Service(version, env, systems, options));
  try {
    return await (options.ownsProcess && use === 'feed' ? withHeapKept(run) : run());
  } finally {
    await systems.close();
  }
}

export class Service {
  readonly signal: AbortSignal;
  /** Opens tables as the newest config says. */
  readonly env: Environment;
  private readonly watch: ConfigWatch;
  private readonly wakeup: Wakeup;
  private readonly running: Map<string, Started> = new Map();
  private hasWorked = false;
  /** Logs the stop of the only job. It waits, since the caller reports a stop that ends the service. */
  private logLastStop: (() => void) | undefined;
  private stoppedSinceMs: number | undefined;
  private bug: { readonly error: unknown } | undefined;

  constructor(
    version: ConfigVersion,
    private newest: Environment,
    readonly systems: Systems,
    options: ServiceOptions,
  ) {
    // One of its own, since every table listens to it.
    this.signal = AbortSignal.any(options.signal ? [options.signal] : []);
    this.env = { ...newest, openTable: (...args) => this.newest.openTable(...args) };
    this.watch = new ConfigWatch(version, options.watchConfig ?? false, newest);
    this.wakeup = new Wakeup(newest.clock);
    options.onReloadable?.(() => {
      this.watch.askForReload();
      this.wakeup.notify();
    });
  }

  get version(): ConfigVersion {
    return this.watch.version;
  }

  /** Resolves once the signal has ended the jobs. Rejects when all of them have stopped. */
  async run(planner: JobPlanner, beforeStart: () => Promise<void>): Promise<void> {
    const { signal, watch } = this;
    const first = await planner(watch.version, this.newest);
    await first.prepare();
    await beforeStart();
    const endAll = (): void => {
      for (const { end } of this.running.values()) end.abort();
      this.wakeup.notify();
    };
    const apply = (next: ConfigVersion): Promise<void> => this.apply(next, planner);
    signal.addEventListener('abort', endAll);
    try {
      this.start(first.jobs);
      while (!signal.aborted) {
        await this.wakeup.wait(LOOK_EVERY_MS);
        if (this.bug) throw this.bug.error;
        this.hasWorked ||= [...this.running.values()].some((job) => job.hasWorked());
        // A last look before giving up: the change that stopped everything may come with its remedy.
        const isLast = this.firstOfAllStops !== undefined && this.stoppedSinceMs === undefined;
        if (!signal.aborted) await watch.look(apply, isLast);
        if (!signal.aborted && (isLast || this.stoppedSinceMs !== undefined)) this.giveUpIfAllStopped();
        this.logLastStop?.();
        this.logLastStop = undefined;
      }
    } finally {
      signal.removeEventListener('abort', endAll);
      endAll();
      if (!this.bug) await Promise.allSettled([...this.running.values()].map(({ ended }) => ended));
    }
    await Promise.all([...this.running.values()].map(({ ended }) => ended));
  }

  private get firstOfAllStops(): WeirError | undefined {
    const stops = [...this.running.values()].map((job) => job.stop());
    return stops.includes(undefined) ? undefined : stops[0];
  }

  private noteStop(log: (() => void) | undefined): void {
    if (this.running.size === 1 && this.firstOfAllStops) this.logLastStop ??= log;
    else log?.();
    this.wakeup.notify();
  }

  private giveUpIfAllStopped(): void {
    const stop = this.firstOfAllStops;
    const nowMs = this.env.clock.nowMs();
    this.stoppedSinceMs = stop && (this.stoppedSinceMs ?? nowMs);
    if (!stop) return;
    // Credentials that worked and are now refused are probably half-way through a rotation.
    const mayRotate = this.hasWorked && this.version.hasSecretFiles && stop.code.endsWith('_refused');
    if (!mayRotate || nowMs - this.stoppedSinceMs! > ROTATION_PATIENCE_MS) throw stop;
  }

  private async apply(version: ConfigVersion, planner: JobPlanner): Promise<void> {
    const { running, systems } = this;
    try {
      const { env } = await systems.add(version.config);
      const plan = await planner(version, env);
      const fresh = plan.jobs.filter(({ name, stamp }) => running.get(name)?.stamp !== stamp);
      // A job that is stopped has nothing to lose.
      for (const job of fresh) if (!running.get(job.name)?.stop()) await this.check(job, env);
      if (this.signal.aborted) return;

      const kept = new Set(plan.jobs.filter((job) => !fresh.includes(job)).map(({ name }) => name));
      const going = [...running.keys()].filter((name) => !kept.has(name));
      await Promise.all(going.map((name) => this.end(name)));
      await plan.prepare();
      this.newest = env;
      this.start(fresh);
      const started = fresh.map(({ name }) => name);
      this.env.logger.info('Reloaded the config', {
        restarted: going.filter((name) => started.includes(name)).join(' ') || undefined,
        added: started.filter((name) => !going.includes(name)).join(' ') || undefined,
        removed: going.filter((name) => !started.includes(name)).join(' ') || undefined,
        unchanged: kept.size,
      });
    } finally {
      await systems.closeAllBut(new Set([this.newest, ...[...running.values()].map(({ env }) => env)]));
    }
  }

  /** An outage, or a table that needs an operator, is no mistake of the config. A name that lacks its offsets is. */
  private async check(job: Job, env: Environment): Promise<void> {
    await job.check(env, this.signal).catch((error: unknown) => {
      const isStop = error instanceof WeirError && error.kind === 'stop';
      const isMistake = isStop ? error.code === 'pipeline_renamed' : !isTransient(error);
      if (isMistake && !this.signal.aborted) throw error;
    });
  }

  private start(jobs: readonly Job[]): void {
    if (this.signal.aborted) return;
    const env = this.newest;
    for (const job of jobs) {
      const end = new AbortController();
      const running = job.start(env, end.signal, (log) => this.noteStop(log));
      this.running.set(job.name, { ...running, stamp: job.stamp, env, end });
      running.ended.catch((error: unknown) => {
        if (!(end.signal.aborted && error instanceof WeirError)) this.bug ??= { error };
        this.wakeup.notify();
      });
    }
  }

  /** What a job could not commit is still in Kafka, so a fault here does not fail the reload. */
  private async end(name: string): Promise<void> {
    const { end, ended } = this.running.get(name)!;
    end.abort(RELOAD);
    await ended.catch((error: unknown) => {
      if (!(error instanceof WeirError)) throw error;
      this.env.logger.warn(error.message, { code: error.code, hint: error.hint });
    });
    this.running.delete(name);
  }
}
