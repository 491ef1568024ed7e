import { readsTopic } from '@weir/config';
import { retireTopic } from '@weir/operations';
import type { Shell } from '../../shell.ts';
import { openSubject } from './subject.ts';

export async function retire(shell: Shell, topic: string): Promise<void> {
  const { pipeline, table } = await openSubject(shell, topic);
  const { version } = await retireTopic(table, pipeline.name, topic);
  await table.idle();
  if (pipeline.source && readsTopic(pipeline.source, topic))
    shell.logger.warn(
      `The config still reads ${topic}: an ingester that finds it in Kafka will bring it back`,
    );
  shell.report({ pipeline: pipeline.name, topic, version }, () =>
    version === null ? `Topic ${topic} is retired already.` : `Topic ${topic} no longer holds back sealing.`,
  );
}
