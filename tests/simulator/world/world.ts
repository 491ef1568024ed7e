/** Everything outside Weir's code: time, the bucket, the broker, the processes, and the model that watches them. */
import type { PipelineConfig } from '@weir/config';
import { messageOf, WeirError } from '@weir/runtime';
import { MemoryKafka } from '../../../libs/kafka/test/memory/memory-kafka.ts';
import { Model } from '../model/model.ts';
import { Violation } from '../model/violation.ts';
import { Bucket } from './bucket.ts';
import { CatalogServer } from './catalog-server.ts';
import type { Dice } from './dice.ts';
import type { StoreRequest, Trap } from './process-store.ts';
import { Producer } from './producer.ts';
import { Scheduler } from './scheduler.ts';
import { SimulatedProcess } from './simulated-process.ts';

/** A run that takes this many steps with no time passing is spinning. */
const MAX_STEPS_AT_ONCE = 100_000;

/** The table's format, and for Iceberg what decides its commits. */
export type Home = 'delta' | 'iceberg folder' | 'iceberg catalog';

export interface WorldOptions {
  readonly home?: Home;
  readonly dice: Dice;
  readonly startMs: number;
  /** How far any process's clock, and the store's, may be from the truth. */
  readonly maxSkewMs: number;
  readonly storeLatencyMs: readonly [number, number];
  /** Whether the run has unclean elections. */
  readonly reusesOffsets?: boolean;
  readonly onTrace?: ((line: string) => void) | undefined;
}

export interface Weather {
  readonly storeLatencyMs: readonly [number, number];
  storeFaultRate: number;
  readonly throttledPrefixes: string[];
  brokerOutages: number;
}

/** What a process runs. */
export interface Program {
  readonly name: string;
  readonly config: PipelineConfig;
  run(process: SimulatedProcess): Promise<unknown>;
  /** Whether it may end with this error. Any other breaks the promise to outlast passing faults. */
  excuses(error: WeirError, process: SimulatedProcess): boolean;
}

export class World {
  readonly dice: Dice;
  readonly home: Home;
  readonly maxSkewMs: number;
  readonly scheduler: Scheduler;
  readonly bucket: Bucket;
  readonly catalog: CatalogServer;
  readonly kafka: MemoryKafka;
  readonly producer: Producer;
  readonly model: Model;
  readonly weather: Weather;
  readonly traps: Trap[] = [];
  readonly processes: Set<SimulatedProcess> = new Set();
  /** How often each notable thing happened, to show what the seeds reach. */
  readonly counts: Record<string, number> = {};
  readonly requestCounts: Record<StoreRequest['verb'], number> = {
    GET: 0,
    HEAD: 0,
    LIST: 0,
    PUT: 0,
    CREATE: 0,
    DELETE: 0,
  };
  /** Set once new faults have stopped. */
  isCalm = false;
  private spawned = 0;
  private failure: { readonly error: unknown } | undefined;

  constructor(private readonly options: WorldOptions) {
    const { dice, maxSkewMs, storeLatencyMs } = options;
    this.dice = dice;
    this.home = options.home ?? 'delta';
    this.maxSkewMs = maxSkewMs;
    this.scheduler = new Scheduler(options.startMs);
    this.bucket = new Bucket(this.scheduler.clock(dice.between(-maxSkewMs, maxSkewMs)));
    this.catalog = new CatalogServer(this);
    this.kafka = new MemoryKafka(this.scheduler.clock(0));
    this.producer = new Producer(this.kafka, this.scheduler);
    this.model = new Model(this, options.reusesOffsets ?? false);
    this.weather = { storeLatencyMs, storeFaultRate: 0, throttledPrefixes: [], brokerOutages: 0 };
  }

  get isTracing(): boolean {
    return this.options.onTrace !== undefined;
  }

  trace(who: string, event: string): void {
    this.options.onTrace?.(
      `${(this.scheduler.elapsedMs / 1000).toFixed(3).padStart(8)} ${who.padEnd(12)} ${event}`,
    );
  }

  count(event: string): void {
    this.counts[event] = (this.counts[event] ?? 0) + 1;
  }

  /** For checks made inside Weir's own calls, which must not see or swallow what they throw. */
  check(assertion: () => void): void {
    try {
      assertion();
    } catch (error) {
      this.failure ??= { error };
    }
  }

  spawn(program: Program): SimulatedProcess {
    const process = new SimulatedProcess(this, `${program.name}-${++this.spawned}`, program.config);
    this.processes.add(process);
    process.after(0, async () => {
      process.trace('starts');
      try {
        await program.run(process);
        process.end('exits');
      } catch (error) {
        const code = error instanceof WeirError ? error.code : 'a bug';
        const isExcused = error instanceof WeirError && program.excuses(error, process);
        if (isExcused || this.model.justifiedStops.has(code)) this.count(`exit: ${code}`);
        else {
          const message = `${process.name} ended with ${code}: ${messageOf(error)}`;
          this.failure ??= { error: new Violation('no needless stop', message, error) };
        }
        if (error instanceof WeirError) this.model.noteStop(error, process);
        process.end(`exits with ${code}: ${messageOf(error)}`);
      }
    });
    return process;
  }

  /** Checks the model after every step. True if `isDone` held within the time. */
  async run(durationMs: number, isDone: () => boolean = () => false): Promise<boolean> {
    const { scheduler, bucket, model } = this;
    const untilMs = scheduler.elapsedMs + durationMs;
    for (let stepsAtOnce = 0; !isDone(); ) {
      const beforeMs = scheduler.elapsedMs;
      if (!(await scheduler.step(untilMs))) return false;
      if (bucket.changes.length > 0) await model.follow(bucket.changes.splice(0));
      if (this.failure) throw this.failure.error;
      stepsAtOnce = scheduler.elapsedMs === beforeMs ? stepsAtOnce + 1 : 0;
      if (stepsAtOnce > MAX_STEPS_AT_ONCE) throw new Violation('progress', 'a process spins without waiting');
    }
    return true;
  }
}
