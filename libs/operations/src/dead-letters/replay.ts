/**
 * Runs dead letters through today's config. Each batch's commit takes the next correction number, on condition
 * that the dead letters it read had all earlier corrections applied. So none can be recovered twice.
 */
import type { PipelineConfig } from '@weir/config';
import type { KafkaCluster } from '@weir/kafka';
import { correctionCount, LOST_CORRECTION } from '@weir/ledger';
import { type FirstBadRecord, ITEMS_CHANGED, splitOf, TOO_LARGE } from '@weir/rows';
import { OutOfMemory } from '@weir/runtime';
import { type Environment, openTablePair, PipelineTable, type TableAccess } from '@weir/sink';
import { isOutdatedRead, loadExisting, type Table } from '@weir/table';
import { correctionAfter, untilSettled } from '../attempts.ts';
import { isFromKafka, type KafkaLetter, recordName } from './as-records.ts';
import { type DeadLetter, readDeadLetters, selectionOf } from './letters.ts';
import { withOriginals } from './originals.ts';
import { commitRecovered, goesByPlace, shapeInTime } from './recover-batch.ts';
import { withoutRecovered } from './recovered-letters.ts';

/** Below these, `flush.maxRecords` and `flush.maxSize` bound a batch. */
const MAX_BATCH_LETTERS = 100_000;
const MAX_BATCH_BYTES = 64 << 20;
/** Node itself, and freed memory that the allocator keeps. */
const UNMEASURED_BYTES = 192 << 20;

export interface ReplayRequest {
  readonly config: PipelineConfig;
  /** Its signal ends the replay after the batch in hand. */
  readonly access: TableAccess;
  /** Called only if a dead letter lacks a part of its record. */
  readonly connect?: (() => KafkaCluster | undefined) | undefined;
  readonly where?: string | undefined;
  readonly dryRun?: boolean | undefined;
  /** Lets a dead letter insert its key even if that may have been deleted since. */
  readonly insertsOld?: boolean | undefined;
  /** A dead letter that needs more stays one. */
  readonly memoryLimitBytes?: number | undefined;
}

export interface ReplayReport {
  /** Now rows, or deletes that were applied. A dry run does not look whether the table has newer rows. */
  recovered: number;
  /** Now skipped by a rule, such as the filter or a newer row of the same key. */
  skipped: number;
  /** Still dead letters, by the code that they fail with today. */
  failing: Record<string, number>;
  firstFailure: FirstBadRecord | null;
  /** Still dead letters: they would insert a key, and are older than the table's memory of deletes. */
  maybeDeleted: number;
  /** Still dead letters: after a lost correction, a row or another dead letter has their position. */
  alreadyRecovered: number;
  /** Still dead letters: they lack a part of their records, and Kafka no longer has those. */
  notInKafka: number;
  /** Dead letters of loaded files, which stay as they are. */
  notFromKafka: number;
  interrupted: boolean;
}

export async function replayDeadLetters(env: Environment, request: ReplayRequest): Promise<ReplayReport> {
  const { config, access } = request;
  const table = new PipelineTable(config, env, access);
  const { deadLetters } = openTablePair(env, config.table.location, access);
  await loadExisting(table.main);
  const replay = new Replay(table, deadLetters, request);
  const report = await untilSettled(table.main, () => replay.pass());
  await table.idle();
  return report;
}

class Replay {
  private report: ReplayReport = { recovered: 0, skipped: 0, ...nothingLeft() };

  constructor(
    private readonly table: PipelineTable,
    private readonly deadLetters: Table,
    private readonly request: ReplayRequest,
  ) {}

  /** One pass over the dead letters as they are now. Undefined if it must begin again with what is left. */
  async pass(): Promise<ReplayReport | undefined> {
    const { table, deadLetters } = this;
    const { config, where, dryRun, access } = this.request;
    const select = selectionOf(config, (await table.refresh())!.txns, where);
    await table.outbox.publish();
    const published = await deadLetters.load();
    await table.refresh();
    this.report = { ...this.report, ...nothingLeft(), ...(dryRun && { recovered: 0, skipped: 0 }) };
    let corrections = correctionCount(published?.txns);
    const letters = readDeadLetters(deadLetters.reader, published, select);
    try {
      for await (const all of this.batchesOf(this.replayable(letters))) {
        if (access.signal?.aborted) return { ...this.report, interrupted: true };
        const batch = published?.txns.has(LOST_CORRECTION) ? await withoutRecovered(table, all) : all;
        this.report.alreadyRecovered += all.length - batch.length;
        for (
          const parts = goesByPlace(table, batch) ? withPlacesApart(batch) : batch.length > 0 ? [batch] : [];
          parts.length > 0;
        ) {
          const part = parts.shift()!;
          const outcome = await this.recover(part, corrections);
          if (outcome === 'outdated') return undefined;
          if (outcome === 'committed') corrections++;
          if (outcome === 'too-large')
            parts.unshift(part.slice(0, part.length >> 1), part.slice(part.length >> 1));
        }
      }
    } catch (error) {
      if (await isOutdatedRead(error, published, () => deadLetters.load())) return undefined;
      throw error;
    }
    return this.report;
  }

  private async recover(
    letters: readonly KafkaLetter[],
    corrections: bigint,
  ): Promise<'committed' | 'unchanged' | 'outdated' | 'too-large'> {
    const { table, report } = this;
    const { insertsOld, memoryLimitBytes = Infinity } = this.request;
    const maxBytes = memoryLimitBytes - UNMEASURED_BYTES;
    const shaped = await shapeInTime(table, letters, { insertsOld, maxBytes }).catch((error: unknown) => {
      if (!(error instanceof OutOfMemory)) throw error;
    });
    if (!shaped) {
      if (letters.length > 1) return 'too-large';
      const { topic, partition, offset } = letters[0]!;
      report.firstFailure ??= { topic, partition, offset, fault: TOO_LARGE };
      report.failing[TOO_LARGE.code] = (report.failing[TOO_LARGE.code] ?? 0) + 1;
      return 'unchanged';
    }
    const { batch, late } = shaped;
    if (!this.request.dryRun && (await table.widener.widen(batch.records.widenings))) return 'outdated';
    const commits = batch.resolved.length > 0 && !this.request.dryRun;
    const committed = commits
      ? await commitRecovered(table, batch, correctionAfter(corrections, table.env.random))
      : undefined;
    if (commits && !committed) return 'outdated';
    const { counts, changes, firstBadRecord } = batch.records;
    const recovered = (changes?.kinds.length ?? counts.rows) - (committed?.merged?.superseded ?? 0);
    report.recovered += recovered;
    report.maybeDeleted += late.inDoubt.length;
    report.skipped += Math.max(0, batch.resolved.length - recovered);
    report.firstFailure ??= firstBadRecord ?? null;
    for (const [code, count] of Object.entries(counts.deadLettersByCode))
      report.failing[code] = (report.failing[code] ?? 0) + count;
    if (!commits) return 'unchanged';
    // The next batch overwrites the only record of this correction.
    await table.outbox.publish();
    return 'committed';
  }

  private async *replayable(chunks: AsyncIterable<DeadLetter[]>): AsyncGenerator<KafkaLetter[]> {
    const { config, connect = () => undefined } = this.request;
    const splitBy = splitOf(config);
    for await (const chunk of chunks) {
      const { report } = this;
      const ofKafka = chunk.filter(isFromKafka);
      report.notFromKafka += chunk.length - ofKafka.length;
      // Split in another way, the same number is another item.
      const letters = ofKafka.filter(({ item, topic, partition, offset }) => {
        if (!item || item.splitBy === splitBy) return true;
        report.firstFailure ??= { topic, partition, offset, fault: ITEMS_CHANGED };
        report.failing[ITEMS_CHANGED.code] = (report.failing[ITEMS_CHANGED.code] ?? 0) + 1;
        return false;
      });
      let left = letters.length;
      for await (const some of withOriginals(this.table, letters, connect)) {
        left -= some.length;
        yield some;
      }
      report.notInKafka += left;
    }
  }

  private async *batchesOf(chunks: AsyncIterable<KafkaLetter[]>): AsyncGenerator<KafkaLetter[]> {
    const { flush } = this.request.config;
    const maxLetters = Math.min(MAX_BATCH_LETTERS, flush.maxRecords ?? Infinity);
    const maxBytes = Math.min(MAX_BATCH_BYTES, flush.maxSizeBytes);
    let batch: KafkaLetter[] = [];
    let bytes = 0;
    for await (const chunk of chunks) {
      for (const letter of chunk) {
        // A record's items share its bytes.
        bytes +=
          (letter.item?.json.length ?? 0) + (letter.value === batch.at(-1)?.value ? 0 : sizeOf(letter));
        if (batch.push(letter) < maxLetters && bytes < maxBytes) continue;
        yield batch;
        batch = [];
        bytes = 0;
      }
    }
    if (batch.length > 0) yield batch;
  }
}

/** Batches in which no two stand for the same record or item, as they do where offsets were read twice. */
function withPlacesApart(letters: readonly KafkaLetter[]): KafkaLetter[][] {
  const parts: { letters: KafkaLetter[]; places: Set<string> }[] = [];
  for (const letter of letters) {
    const record = recordName(letter);
    const own = letter.item ? `${record}#${letter.item.index}` : `${record}#all`;
    const rivals = letter.item ? [own, `${record}#all`] : [record];
    const free = parts.find(({ places }) => !rivals.some((place) => places.has(place)));
    const part = free ?? { letters: [], places: new Set<string>() };
    if (!free) parts.push(part);
    part.letters.push(letter);
    part.places.add(record).add(own);
  }
  return parts.map((part) => part.letters);
}

function nothingLeft(): Omit<ReplayReport, 'recovered' | 'skipped'> {
  return {
    failing: {},
    firstFailure: null,
    maybeDeleted: 0,
    alreadyRecovered: 0,
    notInKafka: 0,
    notFromKafka: 0,
    interrupted: false,
  };
}

function sizeOf({ key, value, headers }: DeadLetter): number {
  const parts = [key, value, ...headers.flatMap((header) => [header.key, header.value])];
  return parts.reduce((sum, part) => sum + (part?.length ?? 0), 0);
}
