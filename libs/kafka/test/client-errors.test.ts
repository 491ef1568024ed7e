import { expect, it } from 'vitest';
import { explainClientError } from '../src/client/client-errors.ts';
import { Security } from '../src/client/security.ts';

const explained = (code) =>
  explainClientError({ name: 'KafkaJSProtocolError', code }, 'localhost:9092', 'a fetch');

it.each([-1, 6, 7, 56, 74, 75, 78, 500])('retries after error %i', (code) => {
  expect(explained(code).kind).toBe('transient');
});

it.each([31, 35, 42, 43, 76, 81])('gives up after error %i', (code) => {
  expect(explained(code).kind).toBe('failed');
});

it('retries refused credentials only if they have ever worked', () => {
  const security = new Security(() => ({}));
  expect(security.judge(explained(58), true)).toMatchObject({ kind: 'failed', code: 'kafka_authentication' });
  security.noteAdmitted();
  expect(security.judge(explained(58), true).kind).toBe('transient');
});
