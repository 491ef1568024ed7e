import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import {
  Child,
  createTopic,
  type PlacedMessage,
  sendMessages,
  WEIR_SCRIPT,
  withAdmin,
} from '../stack/index.ts';
import { PARTITIONS, shopEvents } from './events.ts';

export const TOPIC = 'shop-events';
export const TABLE = './lake/shop';
const GROUP = 'weir-shop';
const WEEK_MS = 7 * 24 * 60 * 60 * 1000;

export const TABLE_SETTINGS = `    table:
      location: ${TABLE}
      columns:
        id: long not null
        ts: timestamp
        user: string
        event: string
        page: string
        amount: decimal(12,2)
        day:
          type: date
          from: ts
      partitionBy: [day]`;

export function startWeir(folder: string, args: readonly string[]): Child {
  return new Child(process.execPath, [WEIR_SCRIPT, ...args], { cwd: folder, env: { WEIR_LISTEN: 'off' } });
}

/** The demo's topic and folder, and what can be done to them. */
export class Scene {
  produced = 0;
  readonly config: string;

  constructor(
    private readonly folder: string,
    private readonly brokers: string,
  ) {
    this.config = `kafka:
  brokers: ${brokers}
  sessionTimeout: 6s
pipelines:
  - name: shop
    source:
      topic: ${TOPIC}
${TABLE_SETTINGS}
    flush:
      interval: 1s
    compaction:
      every: 15s
      idleFor: 0s
`;
  }

  async setUp(): Promise<void> {
    await createTopic(this.brokers, TOPIC, PARTITIONS, { 'retention.ms': WEEK_MS });
    await writeFile(join(this.folder, 'weir.yaml'), this.config);
  }

  async produce(
    count: number,
    events: (firstId: number, count: number) => PlacedMessage[] = shopEvents,
  ): Promise<void> {
    await sendMessages(this.brokers, TOPIC, events(this.produced + 1, count));
    this.produced += count;
  }

  weir(...args: string[]): Child {
    return startWeir(this.folder, args);
  }

  /** Starts a service with its status page on any free port. */
  async serve(command: 'ingest' | 'compact'): Promise<{ service: Child; page: string }> {
    const service = this.weir(command, '--listen', '127.0.0.1:0');
    const line = await service.waitForLine('Serving the status page');
    return { service, page: /http:[^"\s]+/.exec(line)![0] };
  }

  /** How many ingesters share the partitions; 0 during a rebalance. */
  async activeIngesters(): Promise<number> {
    const { groups } = await withAdmin(this.brokers, (admin) => admin.describeGroups([GROUP]));
    return groups[0]?.state === 'Stable' ? groups[0].members.length : 0;
  }

  /** How many events the table covers, by the offsets that Weir copies to the group after each commit. */
  async committed(): Promise<number> {
    const topics = await withAdmin(this.brokers, (admin) =>
      admin.fetchOffsets({ groupId: GROUP, topics: [TOPIC] }),
    );
    return topics
      .flatMap(({ partitions }) => partitions)
      .reduce((sum, { offset }) => sum + Math.max(Number(offset), 0), 0);
  }
}
