import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { KafkaClient, readSpan, Security } from '@weir/kafka';
import { systemClock, systemRandom } from '@weir/runtime';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { bearerToken } from '../../libs/kafka/src/client/sasl.ts';
import {
  createTopic,
  describeWith,
  produce,
  runWeir,
  startWeir,
  tempFolder,
  uniqueName,
  writeConfig,
} from '../support/index.ts';
import { PASSWORD, startSecuredBroker, tokenFor } from './secured-broker.ts';

describeWith(['kafka'], 'a secured cluster', () => {
  let broker;
  let topic;
  let trust;

  beforeAll(async () => {
    broker = await startSecuredBroker();
    topic = await createTopic({ brokers: broker.at.PLAINTEXT });
    await produce(topic, [{ value: { id: 1 } }, { value: { id: 2 } }]);
    trust = { caFile: broker.file('ca.pem') };
  });

  async function recordsThrough(listener, settings) {
    const security = new Security(() => settings);
    const client = new KafkaClient({
      brokers: [broker.at[listener]],
      security,
      clock: systemClock,
      random: systemRandom,
    });
    onTestFinished(() => client.close());
    const [{ id }] = await client.describeTopics([topic.name]);
    const from = { topic: topic.name, partition: 0, topicId: id, offset: 0n };
    let count = 0;
    for await (const slice of readSpan(client, from, 2n, (request) => request())) count += slice.recordCount;
    return count;
  }

  const identity = (name) => ({
    ...trust,
    certFile: broker.file(`${name}.pem`),
    keyFile: broker.file(`${name}.key`),
  });
  const login = (sasl) => recordsThrough('LOGIN', { ssl: trust, sasl });
  const oauth = (source) => login({ mechanism: 'oauthbearer', source, extensions: { cluster: 'one' } });
  const configWith = (source, sasl, folder?) =>
    writeConfig(
      {
        kafka: { brokers: broker.at.LOGIN, ssl: { ca: broker.file('ca.pem') }, sasl },
        pipelines: [
          {
            name: uniqueName(),
            source: { topic: source.name },
            table: { location: './table', columns: { id: 'long' } },
            flush: { interval: '200ms' },
          },
        ],
      },
      folder,
    );

  it('is read over TLS and mutual TLS', async () => {
    expect(await recordsThrough('TLS', { ssl: trust })).toBe(2);
    expect(await recordsThrough('MTLS', { ssl: identity('weir') })).toBe(2);
  });

  it.each(['plain', 'scram-sha-256', 'scram-sha-512'])(
    'takes the right password, and no other, by %s',
    async (mechanism) => {
      expect(await login({ mechanism, username: 'weir', password: PASSWORD })).toBe(2);
      await expect(login({ mechanism, username: 'weir', password: 'wrong' })).rejects.toMatchObject({
        kind: 'failed',
        message: `Kafka at ${broker.at.LOGIN} refused the credentials`,
      });
    },
  );

  it('takes a bearer token until it expires', async () => {
    expect(await oauth({ token: tokenFor('weir') })).toBe(2);
    await expect(oauth({ token: tokenFor('weir', -3600) })).rejects.toMatchObject({
      code: 'kafka_authentication',
    });
  });

  it('takes a token from an OAuth endpoint', async () => {
    const server = createServer(async (request, response) => {
      const isKnown = request.headers.authorization === `Basic ${btoa(`weir:${PASSWORD}`)}`;
      const isGrant = (await text(request)) === 'grant_type=client_credentials&scope=kafka';
      response.statusCode = isKnown && isGrant ? 200 : 401;
      response.end(JSON.stringify(isKnown && isGrant ? { access_token: tokenFor('weir') } : {}));
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    const client = {
      tokenUrl: `http://127.0.0.1:${server.address().port}/token`,
      clientId: 'weir',
      scope: 'kafka',
    };
    expect(await oauth({ ...client, clientSecret: PASSWORD })).toBe(2);
    await expect(oauth({ ...client, clientSecret: 'wrong' })).rejects.toMatchObject({
      kind: 'failed',
      message: /answered 401/,
    });
  });

  it.each([
    [
      'an untrusted broker',
      'TLS',
      () => ({ ssl: { caFile: broker.file('stranger.pem') } }),
      /TLS with Kafka .* unable to verify/,
    ],
    ['no client certificate', 'MTLS', () => ({ ssl: trust }), /wants a client certificate/],
    [
      'an untrusted client certificate',
      'MTLS',
      () => ({ ssl: identity('stranger') }),
      /wants a client certificate/,
    ],
    [
      'a key file that is missing',
      'MTLS',
      () => ({ ssl: identity('absent') }),
      /Cannot use the files of kafka.ssl/,
    ],
    ['no TLS on a TLS listener', 'TLS', () => ({}), /match this listener/],
    ['no login on a SASL listener', 'LOGIN', () => ({ ssl: trust }), /match this listener/],
    ['TLS on a plain listener', 'PLAINTEXT', () => ({ ssl: trust }), /match this listener/],
    [
      'a login on a plain listener',
      'PLAINTEXT',
      () => ({ sasl: { mechanism: 'plain', username: 'a', password: 'b' } }),
      /does not use SASL/,
    ],
  ])('names the cause for %s', async (_, listener, settings, cause) => {
    await expect(recordsThrough(listener, settings())).rejects.toThrow(cause);
  });

  it.each([
    ['weir', 'a-wrong-secret', /refused the credentials/],
    ['nobody', PASSWORD, /permission denied/],
  ])('ends ingest with one line for the user %s', async (username, password, cause) => {
    const { code, stderr } = await runWeir([
      'ingest',
      '-c',
      configWith(topic, { mechanism: 'plain', username, password }),
    ]);
    expect(code).toBe(1);
    expect(stderr.trim().split('\n')).toEqual([expect.stringMatching(cause)]);
    expect(stderr).not.toContain(password);
  });

  it('waits out a credential that has gone bad, and picks up its replacement', async () => {
    const folder = tempFolder();
    const own = await createTopic({ brokers: broker.at.PLAINTEXT });
    const setToken = (token) => writeFileSync(join(folder, 'token'), token);
    setToken(tokenFor('weir'));
    const weir = startWeir([
      'ingest',
      '-c',
      configWith(own, { mechanism: 'oauthbearer', token: '${file:token}' }, folder),
    ]);
    // With a row committed every connection is open, so only logging in again can meet the bad token.
    await produce(own, [{ value: { id: 1 } }]);
    await weir.waitForLine('"rows":1');
    expect(weir.stderr).not.toContain('"partitions":"none"');

    setToken(tokenFor('weir', -3600));
    await weir.waitForLine('refused the credentials');
    setToken(tokenFor('weir'));
    await produce(own, [{ value: { id: 2 } }, { value: { id: 3 } }]);
    await weir.waitForLine('"rows":2');
    expect(await weir.stop('SIGTERM')).toMatchObject({ code: 0 });
  });
});

describe('an MSK IAM token', () => {
  it("is a request to connect, signed for the broker's region with the process's credentials", async () => {
    const token = await bearerToken(
      { mechanism: 'aws-msk-iam' },
      'b-1.demo.abc.c2.kafka.eu-west-3.amazonaws.com',
    );
    const url = new URL(Buffer.from(token, 'base64url').toString());
    expect(url.host).toBe('kafka.eu-west-3.amazonaws.com');
    expect(url.searchParams.get('Action')).toBe('kafka-cluster:Connect');
    expect(url.searchParams.get('X-Amz-Credential')).toMatch(
      new RegExp(`^${process.env.AWS_ACCESS_KEY_ID}/\\d+/eu-west-3/kafka-cluster/`),
    );
    expect(url.searchParams.get('X-Amz-Signature')).toMatch(/^[0-9a-f]{64}$/);
  });
});
