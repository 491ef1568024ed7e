/** Sorts Kafka's and kafkajs's errors into transient ones and those that an operator must fix. */
import { type ErrorKind, messageOf, WeirError } from '@weir/runtime';

export const OFFSET_OUT_OF_RANGE = 1;
export const UNKNOWN_TOPIC = 3;
export const UNKNOWN_MEMBER = 25;
export const ILLEGAL_GENERATION = 22;
export const REBALANCE_IN_PROGRESS = 27;

interface Explanation {
  readonly kind: ErrorKind;
  readonly text: string;
  readonly hint?: string;
}

const SASL_AUTHENTICATION_FAILED = 58;
/** What the protocol marks as retriable. */
const RETRIABLE: ReadonlySet<number> = new Set([
  2, 3, 5, 6, 7, 9, 13, 14, 15, 16, 19, 20, 41, 51, 56, 70, 71, 72, 74, 75, 78, 80, 83, 84, 88, 89, 100, 103,
  106, 122, 123, 133,
]);
/** Not marked retriable, yet transient: a server's own fault, a broker that is down, and demands to rejoin or reconnect. */
const PASSING_ANYWAY: ReadonlySet<number> = new Set([-1, 8, 79, 129]);
const LAST_KNOWN_CODE = 133;

function explainByTable(errorCode: number): Explanation {
  const passes = RETRIABLE.has(errorCode) || PASSING_ANYWAY.has(errorCode) || errorCode > LAST_KNOWN_CODE;
  return { kind: passes ? 'transient' : 'failed', text: `error ${errorCode}` };
}

const passing = (text: string): Explanation => ({ kind: 'transient', text });

const EXPLANATIONS: ReadonlyMap<number, Explanation> = new Map([
  [UNKNOWN_TOPIC, passing('the broker does not know it')],
  [5, passing('a partition has no leader')],
  [6, passing('a partition has moved to another broker')],
  [14, passing('the group coordinator is starting')],
  [15, passing('the group has no coordinator yet')],
  [16, passing('the group has moved to another broker')],
  [17, { kind: 'usage', text: 'the name is not valid' }],
  [ILLEGAL_GENERATION, passing('the group has rebalanced')],
  [
    23,
    { kind: 'usage', text: 'it has members that are not Weir', hint: 'Stop them, or set source.groupId.' },
  ],
  [24, { kind: 'usage', text: 'the name is not valid', hint: 'Set source.groupId.' }],
  [UNKNOWN_MEMBER, passing('this member has timed out')],
  [
    26,
    {
      kind: 'usage',
      text: 'the session timeout is outside the range that the broker allows',
      hint: 'Set kafka.sessionTimeout; brokers allow 6s to 30m by default.',
    },
  ],
  [REBALANCE_IN_PROGRESS, passing('the group is rebalancing')],
  [29, { kind: 'failed', text: 'permission denied', hint: 'Grant Read and Describe on the topic.' }],
  [30, { kind: 'failed', text: 'permission denied', hint: 'Grant Read on the group.' }],
  [31, { kind: 'failed', text: 'permission denied', hint: 'Grant Describe on the cluster.' }],
  [33, { kind: 'usage', text: 'it does not offer this SASL mechanism', hint: 'Check kafka.sasl.mechanism.' }],
  [34, { kind: 'usage', text: 'this listener does not use SASL', hint: 'Check kafka.sasl and the port.' }],
  [
    35,
    {
      kind: 'failed',
      text: 'it does not know this version of the request',
      hint: 'Weir needs Kafka 1.0 or later.',
    },
  ],
  [74, passing('a partition has a new leader')],
  [75, passing('the broker has yet to hear of a new leader')],
  [
    76,
    { kind: 'failed', text: 'it cannot send this compression', hint: "Change the topic's compression.type." },
  ],
  [
    81,
    {
      kind: 'failed',
      text: 'the group is full',
      hint: "Run fewer instances, or raise the broker's group.max.size.",
    },
  ],
  [100, passing('the broker does not know its id')],
  [103, passing('its id has changed')],
]);

/** An error that a broker reported, as opposed to a failure to reach it. */
export class BrokerError extends WeirError {
  constructor(
    readonly errorCode: number,
    subject: string,
  ) {
    const { kind, text, hint } = EXPLANATIONS.get(errorCode) ?? explainByTable(errorCode);
    super(kind, `kafka_error_${errorCode}`, `Kafka refused ${subject}: ${text}`, { hint });
  }
}

const TLS_REFUSAL = /^(ERR_TLS_|ERR_SSL_|ERR_OSSL_|CERT_|UNABLE_TO_|SELF_SIGNED_|DEPTH_ZERO_)/;

export function credentialsRefused(broker: string): WeirError {
  return new WeirError('failed', 'kafka_authentication', `Kafka at ${broker} refused the credentials`, {
    hint: 'Check kafka.sasl.',
  });
}

export function explainClientError(error: unknown, broker: string, subject: string): WeirError {
  if (error instanceof WeirError) return error;
  const { name, code } = error as { name?: string; code?: unknown };
  if (code === SASL_AUTHENTICATION_FAILED) return credentialsRefused(broker);
  if (typeof code === 'number') return new BrokerError(code, subject);
  if (name === 'KafkaJSSASLAuthenticationError' && !/connection|connected/i.test(messageOf(error))) {
    return credentialsRefused(broker);
  }
  if (typeof code === 'string' && TLS_REFUSAL.test(code)) {
    const message = `TLS with Kafka at ${broker} failed: ${tlsReason(error, code)}`;
    return new WeirError('failed', 'kafka_tls', message, {
      hint: 'Check kafka.ssl, and that the port is a TLS listener.',
    });
  }
  const why = typeof code === 'string' ? code : messageOf(error);
  return new WeirError('transient', 'kafka_unreachable', `Cannot reach Kafka at ${broker}: ${why}`, {
    cause: error,
  });
}

/** OpenSSL's own messages are a line of source positions. */
function tlsReason(error: unknown, code: string): string {
  if (/CERTIFICATE_REQUIRED|BAD_CERTIFICATE|CERTIFICATE_UNKNOWN|UNKNOWN_CA/.test(code)) {
    return 'the broker wants a client certificate that it trusts';
  }
  return code.startsWith('ERR_SSL_') ? code : messageOf(error).replace(/^Connection error: /, '');
}
