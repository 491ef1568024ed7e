/** A pipeline whose location holds `{topic}`. Each topic runs as a pipeline of its own, over one consumer. */

import { type PipelineConfig, pipelineForTopic, variantsOf } from '@weir/config';
import { type KafkaCluster, SharedCluster, topicNamesOf } from '@weir/kafka';
import { retryTransient, WeirError } from '@weir/runtime';
import { withConcreteTables } from '@weir/sink';
import { Outages } from './health.ts';
import { topicMissing } from './kafka-stops.ts';
import type { MemoryBudget } from './memory-budget.ts';
import { ProgressTally, type TableStatus } from './progress.ts';
import type { IngestEnvironment, RunOptions } from './run-context.ts';
import type { RunningTables } from './running-tables.ts';
import { logStop, Supervisor } from './supervisor.ts';

const MIN_DISCOVERY_INTERVAL_MS = 1000;
const MAX_DISCOVERY_INTERVAL_MS = 10_000;
const RESUME_EVERY_MS = 15_000;
const ONE_SHOT_RETRIES = 12;
/** Each metadata refresh lists a table's log. Spacing them keeps an idle process to a few requests a second. */
const REFRESH_SPACING_MS = 150;
const MAX_REFRESH_INTERVAL_MS = 60_000;

interface TopicRun {
  readonly supervisor: Supervisor;
  readonly end: AbortController;
  readonly ended: Promise<void>;
}

export class FanOut {
  private readonly cluster: KafkaCluster;
  private readonly shared: SharedCluster;
  private readonly outages: Outages;
  private readonly runs: Map<string, TopicRun> = new Map();
  private readonly tally: ProgressTally;
  private hasListed = false;
  private stoppedBy: WeirError | undefined;
  private bug: { readonly error: unknown } | undefined;

  constructor(
    private readonly config: PipelineConfig,
    private readonly env: IngestEnvironment,
    private readonly options: RunOptions,
    private readonly memory: MemoryBudget,
    private readonly tables: RunningTables,
  ) {
    this.cluster = env.connectKafka();
    this.shared = new SharedCluster(this.cluster, env.clock);
    this.tally = new ProgressTally(config, env);
    const logger = env.logger.child({ pipeline: config.name });
    this.outages = new Outages(env.clock, logger, (error) => this.tally.totals.addRetry(error));
  }

  /** Of the pipeline itself, where no table of it could tell: it has none yet, or cannot look for more. */
  get status(): TableStatus | undefined {
    if (this.stoppedBy !== undefined) return this.tally.report({ state: 'stopped', cause: this.stoppedBy });
    if (this.runs.size > 0) return undefined;
    const cause = this.outages.oldest?.error ?? (this.hasListed ? topicMissing(this.config, []) : undefined);
    return this.tally.report({ state: cause === undefined ? 'starting' : 'waiting', cause });
  }

  /** Whether a table may yet be added. */
  get isLooking(): boolean {
    return this.stoppedBy === undefined && this.config.source!.pattern !== undefined;
  }

  async run(): Promise<void> {
    const { signal } = this.options;
    const endAll = (): void => {
      for (const { end } of this.runs.values()) end.abort(signal.reason);
    };
    signal.addEventListener('abort', endAll);
    try {
      await this.keepDiscovering();
    } catch (error) {
      endAll();
      if (error instanceof WeirError) this.stoppedBy = error;
      if (!signal.aborted) this.tables.noteStop(this.config.name, error);
    }
    await Promise.all([...this.runs.values()].map((run) => run.ended));
    signal.removeEventListener('abort', endAll);
    await this.shared.close();
    if (this.bug !== undefined) throw this.bug.error;
  }

  /** The tables that are running go on meanwhile. */
  private async keepDiscovering(): Promise<void> {
    const { signal, resuming } = this.options;
    while (!signal.aborted) {
      try {
        return await this.discover();
      } catch (error) {
        if (!resuming || signal.aborted || !(error instanceof WeirError)) throw error;
        const isNews = error.code !== this.stoppedBy?.code;
        this.stoppedBy = error;
        resuming.onStop(isNews ? () => logStop(this.env.logger, this.config.name, error) : undefined);
        await this.env.clock.sleep(RESUME_EVERY_MS, signal);
      }
    }
  }

  private async discover(): Promise<void> {
    const { signal, untilCaughtUp } = this.options;
    const { source, flush, name } = this.config;
    const intervalMs = Math.min(
      MAX_DISCOVERY_INTERVAL_MS,
      Math.max(MIN_DISCOVERY_INTERVAL_MS, flush.intervalMs),
    );
    const hasRunBefore = await this.hasRunBefore();
    for (let isFirst = true; this.bug === undefined; isFirst = false) {
      const topics = await this.listTopics();
      if (signal.aborted) return;
      if (isFirst && topics.length === 0) {
        const missing = topicMissing(this.config, []);
        if (untilCaughtUp) throw missing;
        this.env.logger.warn(missing.message, { pipeline: name });
      }
      for (const topic of topics) if (!this.runs.has(topic)) this.start(topic, isFirst && !hasRunBefore);
      if (untilCaughtUp || source!.pattern === undefined) return;
      await this.retireAllBut(new Set(topics));
      await this.env.clock.sleep(intervalMs, signal);
      if (signal.aborted) return;
    }
  }

  /** If so, a topic with no table was made since, perhaps while no ingester ran. Only `latest` needs to know. */
  private async hasRunBefore(): Promise<boolean> {
    const startsLatest = variantsOf(this.config).some(({ source }) => source!.startFrom === 'latest');
    if (this.config.source!.pattern === undefined || !startsLatest) return false;
    return (await this.retrying(() => withConcreteTables([this.config], this.env))).length > 0;
  }

  private async listTopics(): Promise<readonly string[]> {
    const topics = await this.retrying(() => topicNamesOf(this.config.source!, this.cluster));
    this.hasListed = true;
    this.stoppedBy = undefined;
    this.tally.noteContact();
    return topics;
  }

  private async retrying<T>(request: () => Promise<T>): Promise<T> {
    const { signal, untilCaughtUp } = this.options;
    const policy = { ...this.config.commit, retries: untilCaughtUp ? ONE_SHOT_RETRIES : Infinity };
    const answer = await retryTransient(
      { ...this.env, policy, signal, onRetry: (error) => this.outages.report('discovery', error) },
      request,
    );
    this.outages.clear('discovery');
    return answer;
  }

  private start(topic: string, predatesPipeline: boolean): void {
    const own = pipelineForTopic(this.config, topic);
    // `latest` must not skip the records that a new topic got before we noticed it.
    const isFromStart = !predatesPipeline && own.source!.startFrom === 'latest';
    const config = isFromStart ? { ...own, source: { ...own.source!, startFrom: 'earliest' as const } } : own;
    const end = new AbortController();
    const env = { ...this.env, connectKafka: (): KafkaCluster => this.shared.open() };
    const minRefreshIntervalMs = (): number =>
      Math.min(MAX_REFRESH_INTERVAL_MS, this.runs.size * REFRESH_SPACING_MS);
    const supervisor = new Supervisor(
      config,
      env,
      { ...this.options, signal: end.signal, minRefreshIntervalMs },
      this.memory,
    );
    const ended = this.tables.run(supervisor).catch((error: unknown) => {
      this.bug ??= { error };
      for (const run of this.runs.values()) run.end.abort();
    });
    this.runs.set(topic, { supervisor, end, ended });
  }

  /** A deleted topic's table keeps what was read. If the name comes back, its new run sees another identity. */
  private async retireAllBut(topics: ReadonlySet<string>): Promise<void> {
    for (const [topic, { supervisor, end, ended }] of this.runs) {
      if (topics.has(topic)) continue;
      this.env.logger.warn(`Topic ${topic} is gone, so its table is no longer fed`, {
        pipeline: this.config.name,
      });
      end.abort();
      await ended;
      this.runs.delete(topic);
      this.tables.supervisors.delete(supervisor);
    }
  }
}
