/** Surveys a pipeline again and again in the background, and keeps what the latest survey found. */

import { type KafkaCluster, suggestTopic, type TopicInfo, type TopicPartition } from '@weir/kafka';
import { isTransient, Wakeup } from '@weir/runtime';
import type { PipelineTable } from '@weir/sink';
import { isLockedError } from '@weir/table';
import { topicMissing } from './kafka-stops.ts';
import { assertNotExpired, type Survey, surveyPipeline } from './survey.ts';
import type { Troubles } from './troubles.ts';
import type { Watchdog } from './watchdog.ts';

const RETRY_STEP_MS = 500;

export interface WatchOptions {
  readonly table: PipelineTable;
  readonly cluster: KafkaCluster;
  readonly troubles: Troubles;
  readonly watchdog: Watchdog;
  readonly intervalMs: () => number;
  readonly signal: AbortSignal;
  readonly onSurvey: (survey: Survey) => void;
}

export class TopicWatch {
  private readonly wakeup: Wakeup;
  private readonly suggestions: Map<string, string> = new Map();
  private found: ReadonlyMap<string, TopicInfo> = new Map();
  private outOfRange: TopicPartition | undefined;
  private hasWarnedOfNoIds = false;

  constructor(private readonly options: WatchOptions) {
    this.wakeup = new Wakeup(options.table.env.clock);
    options.signal.addEventListener('abort', this.wakeup.notify);
  }

  /** The topics that exist and are the ones that the table knows, by name. */
  get topics(): ReadonlyMap<string, TopicInfo> {
    return this.found;
  }

  lookAgain(): void {
    this.wakeup.notify();
  }

  explainOutOfRange(partition: TopicPartition): void {
    this.outOfRange = partition;
    this.lookAgain();
  }

  /** Ends with the signal, or rejects with what stops the pipeline. */
  async run(): Promise<void> {
    const { table, troubles, watchdog, signal, intervalMs } = this.options;
    // Also notices dead letters that are ahead of the table, before anything is written.
    await table.outbox.publish();
    for (let failures = 0; !signal.aborted; ) {
      watchdog.expect('survey');
      try {
        await this.look();
        failures = 0;
        troubles.clear('survey');
      } catch (error) {
        if (signal.aborted) return;
        // The table retries the store by itself, so a fault of the store that gets here has outlasted that.
        if (!isLockedError(error) && !(isTransient(error) && error.code.startsWith('kafka_'))) throw error;
        failures++;
        troubles.report('survey', error);
      }
      watchdog.done('survey');
      await this.wakeup.wait(Math.min(intervalMs(), failures === 0 ? Infinity : failures * RETRY_STEP_MS));
    }
  }

  private async look(): Promise<void> {
    const { table, cluster, onSurvey, signal } = this.options;
    const survey = await surveyPipeline(table, cluster);
    // A run that has ended must not be led to join its group again.
    if (signal.aborted) return;
    this.found = new Map(survey.topics.map((topic) => [topic.name, topic]));
    this.warnOfMissingIds(survey.topics);
    onSurvey(survey);

    const suspect = this.outOfRange;
    this.outOfRange = undefined;
    if (suspect !== undefined) await assertNotExpired(table, cluster, suspect);
    // An instance may have died between its commit and publishing that commit's dead letters.
    if (table.snapshot !== undefined) await table.outbox.publishPending(table.snapshot);

    const missing = table.config.source!.topics.filter((name) => !this.found.has(name));
    if (missing.length === 0 && this.found.size > 0) return;
    const [first] = missing;
    // Once for each name: listing all of a cluster's topics is costly.
    if (first !== undefined && !this.suggestions.has(first))
      this.suggestions.set(first, await suggestTopic(first, cluster));
    throw topicMissing(table.config, missing, first && this.suggestions.get(first));
  }

  private warnOfMissingIds(topics: readonly TopicInfo[]): void {
    if (this.hasWarnedOfNoIds || topics.every((topic) => topic.id !== undefined)) return;
    this.hasWarnedOfNoIds = true;
    this.options.table.logger.warn(
      'This Kafka has no topic ids, so a topic that is created again, or an unclean election, may go unnoticed',
    );
  }
}
