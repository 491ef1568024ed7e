import { systemClock, systemRandom } from '@weir/clock';
import type { KafkaConfig } from '@weir/config';
import { KafkaClient } from '@weir/kafka';

export function connectKafka({ brokers, ssl, sasl }: KafkaConfig): KafkaClient {
  // The config refuses the mechanisms that have no user name.
  const credentials = sasl !== undefined && 'username' in sasl ? sasl : undefined;
  return new KafkaClient({ brokers, tls: ssl, sasl: credentials, clock: systemClock, random: systemRandom });
}
