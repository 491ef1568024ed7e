import { type KafkaConfig, loadConfig } from '@weir/config';
import { KafkaClient, Security } from '@weir/kafka';
import { systemClock, systemRandom, WeirError } from '@weir/runtime';

export function connectKafka(kafka: KafkaConfig): KafkaClient {
  const security = new Security(() => ({ ssl: kafka.ssl, sasl: kafka.sasl && currentSasl(kafka) }));
  return new KafkaClient({
    brokers: kafka.brokers,
    clientId: kafka.clientId,
    security,
    clock: systemClock,
    random: systemRandom,
  });
}

/** Loading the config again expands its `${file:PATH}` again. One that no longer loads changes nothing. */
function currentSasl({ sasl, configFile }: KafkaConfig): KafkaConfig['sasl'] {
  try {
    return (configFile === undefined ? undefined : loadConfig(configFile, process.env).kafka?.sasl) ?? sasl;
  } catch (error) {
    if (error instanceof WeirError) return sasl;
    throw error;
  }
}
