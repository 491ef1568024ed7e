/** A config's pipelines as the jobs of a service, and the memory and worker threads that they share. */
import {
  type ConfigVersion,
  currentSasl,
  type KafkaConfig,
  type PipelineConfig,
  requireKafka,
  topicPipelines,
} from '@weir/config';
import { topicNamesOf } from '@weir/kafka';
import { KeyCache } from '@weir/merge';
import { connectKafka, type Job, type JobPlan, memoryLimitBytes } from '@weir/operations';
import { usefulWorkerCount, WorkerPool } from '@weir/rows';
import { mapLimited } from '@weir/runtime';
import { assertNoReingestion, type Environment, PipelineTable, withConcreteTables } from '@weir/sink';
import { assertColumnsCompile, Ingester } from './ingester.ts';
import { MemoryBudget, planMemory } from './memory-budget.ts';
import type { IngestObserver } from './observer.ts';
import type { PipelineProgress, TableStatus } from './progress.ts';
import type { RunOptions } from './run-context.ts';
import { Stops } from './stop-watch.ts';

const TABLES_CHECKED_AT_ONCE = 8;

export class Pipelines {
  observer: IngestObserver | undefined;
  readonly memory: MemoryBudget;
  private workers: WorkerPool | undefined;
  private keyCache: KeyCache | undefined;
  private kafka: KafkaConfig | undefined;
  /** Counts the changes of `kafka` that running clients do not take up by themselves. */
  private kafkaChanges = 0;
  private stops: Stops = new Stops();
  private readonly ingesters: Map<string, Ingester> = new Map();

  constructor(
    private readonly selector: string | undefined,
    ownsProcess: boolean | undefined,
  ) {
    const hostBytes = ownsProcess ? 0 : process.memoryUsage.rss();
    this.memory = new MemoryBudget(planMemory(0, 1), () =>
      Math.max(0, process.memoryUsage.rss() - hostBytes),
    );
  }

  get statuses(): TableStatus[] {
    return [...this.ingesters.values()].flatMap(({ statuses }) => statuses);
  }

  get progress(): PipelineProgress[] {
    return [...this.ingesters.values()].flatMap(({ progress }) => progress);
  }

  plan(version: ConfigVersion): JobPlan {
    const pipelines = topicPipelines(version.config, this.selector);
    const kafka = requireKafka(version.config);
    const limitBytes = memoryLimitBytes(version.config);
    assertColumnsCompile(pipelines);
    const isSameKafka = this.kafka !== undefined && kafkaStamp(this.kafka) === kafkaStamp(kafka);
    const kafkaChanges = this.kafkaChanges + Number(!isSameKafka);
    const jobOf = (pipeline: PipelineConfig): Job => ({
      name: pipeline.name,
      stamp: version.stampOf([
        pipeline,
        kafkaChanges,
        limitBytes,
        version.storageStamp(pipeline.table.location),
      ]),
      check: (env, signal) => checkPipeline(pipeline, kafka, env, signal),
      start: (env, signal, onStop) => {
        const resuming = { stops: this.stops, onStop };
        const ingester = this.add([pipeline], env, { untilCaughtUp: false, signal, resuming });
        return {
          ended: ingester.run(),
          stop: () => ingester.stop,
          hasWorked: () => ingester.statuses.some(({ totals }) => totals.commits > 0),
        };
      },
    });
    const prepare = async (): Promise<void> => {
      // What was said of one cluster's logs says nothing of another's.
      if (!this.kafka?.brokers.some((broker) => kafka.brokers.includes(broker))) this.stops = new Stops();
      [this.kafka, this.kafkaChanges] = [kafka, kafkaChanges];
      for (const name of this.ingesters.keys())
        if (!pipelines.some((pipeline) => pipeline.name === name)) this.ingesters.delete(name);
      await this.share(limitBytes, pipelines);
    };
    return { jobs: pipelines.map(jobOf), prepare };
  }

  /** After a plan's `prepare`. */
  add(
    pipelines: readonly PipelineConfig[],
    env: Environment,
    options: Omit<RunOptions, 'sessionTimeoutMs'>,
  ): Ingester {
    const { memory, observer, keyCache } = this;
    const kafka = this.kafka!;
    const shared = { workers: this.workers!, memory, observer, keyCache };
    const ingester = new Ingester(
      pipelines,
      { ...env, ...shared, connectKafka: () => connectKafka(kafka) },
      { ...options, sessionTimeoutMs: kafka.sessionTimeoutMs },
    );
    this.ingesters.set(pipelines[0]!.name, ingester);
    return ingester;
  }

  async close(): Promise<void> {
    await this.workers?.close();
    this.workers = undefined;
  }

  /** A new limit has ended every pipeline. Otherwise some still use the workers, so their number stays. */
  private async share(limitBytes: number, pipelines: readonly PipelineConfig[]): Promise<void> {
    const before = this.memory.plan;
    if (limitBytes !== before.limitBytes) await this.close();
    const count = this.workers?.count;
    const plan = planMemory(limitBytes, count ?? usefulWorkerCount(), pipelines, count);
    this.memory.plan = plan;
    this.workers ??= new WorkerPool(plan.workerCount);
    if (!this.keyCache || plan.keyCacheBytes !== before.keyCacheBytes)
      this.keyCache = new KeyCache(plan.keyCacheBytes);
  }
}

/** Kafka's client reads its certificates and passwords for each connection, so new ones need no rebalance. */
function kafkaStamp(kafka: KafkaConfig): string {
  return JSON.stringify({ ...kafka, sasl: currentSasl(kafka) });
}

async function checkPipeline(
  pipeline: PipelineConfig,
  kafka: KafkaConfig,
  env: Environment,
  signal: AbortSignal,
): Promise<void> {
  const cluster = connectKafka(kafka);
  const close = (): void => cluster.close();
  signal.addEventListener('abort', close);
  try {
    await mapLimited(await withConcreteTables([pipeline], env), TABLES_CHECKED_AT_ONCE, async (config) => {
      const access = { retry: { ...config.commit, retries: 1 }, logger: env.logger, signal };
      const snapshot = await new PipelineTable(config, env, access).refresh();
      if (snapshot) await assertNoReingestion(snapshot, config);
    });
    await cluster.describeTopics(await topicNamesOf(pipeline.source!, cluster));
  } finally {
    signal.removeEventListener('abort', close);
    close();
  }
}
