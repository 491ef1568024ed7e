import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort } from '../../tools/stack/ports.ts';
import { startPrivateBroker, tempFolder } from '../support/index.ts';

export const PASSWORD = 'correct-horse';

function makeCertificates(folder) {
  const openssl = (args) => execFileSync('openssl', args.split(' '), { cwd: folder, stdio: 'pipe' });
  const newKey = (name) =>
    `req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=${name} -keyout ${name}.key -out ${name}.pem`;
  const signed =
    '-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1';
  for (const name of ['ca', 'stranger']) openssl(newKey(name));
  for (const name of ['broker', 'weir']) openssl(`${newKey(name)} ${signed}`);
  const read = (name) => readFileSync(join(folder, name), 'utf8');
  writeFileSync(join(folder, 'keystore.pem'), read('broker.key') + read('broker.pem'));
}

/** One broker with a listener for each way in. The user `nobody` can log in and has no permission. */
export async function startSecuredBroker() {
  const folder = tempFolder();
  makeCertificates(folder);
  const address = async () => `127.0.0.1:${await freePort()}`;
  const at = {
    PLAINTEXT: await address(),
    TLS: await address(),
    MTLS: await address(),
    LOGIN: await address(),
  };
  const controller = await address();
  const listeners = Object.entries(at).map(([name, where]) => `${name}://${where}`);
  const login = (module, options = '') => `org.apache.kafka.common.security.${module} required ${options};`;
  await startPrivateBroker({
    port: Number(at.PLAINTEXT.split(':')[1]),
    formatArguments: ['SCRAM-SHA-256', 'SCRAM-SHA-512'].map(
      (name) => `--add-scram=${name}=[name=weir,password=${PASSWORD}]`,
    ),
    properties: {
      listeners: [...listeners, `CONTROLLER://${controller}`].join(),
      'advertised.listeners': listeners.join(),
      'controller.quorum.voters': `1@${controller}`,
      'listener.security.protocol.map':
        'PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,TLS:SSL,MTLS:SSL,LOGIN:SASL_SSL',
      'ssl.keystore.type': 'PEM',
      'ssl.keystore.location': join(folder, 'keystore.pem'),
      'ssl.truststore.type': 'PEM',
      'ssl.truststore.location': join(folder, 'ca.pem'),
      'listener.name.mtls.ssl.client.auth': 'required',
      'sasl.enabled.mechanisms': 'PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER',
      'listener.name.login.plain.sasl.jaas.config': login(
        'plain.PlainLoginModule',
        `user_weir="${PASSWORD}" user_nobody="${PASSWORD}"`,
      ),
      'listener.name.login.scram-sha-256.sasl.jaas.config': login('scram.ScramLoginModule'),
      'listener.name.login.scram-sha-512.sasl.jaas.config': login('scram.ScramLoginModule'),
      'listener.name.login.oauthbearer.sasl.jaas.config': login(
        'oauthbearer.OAuthBearerLoginModule',
        'unsecuredLoginStringClaim_sub="broker"',
      ),
      // Short enough that a running ingester has to log in again within a test.
      'connections.max.reauth.ms': 12_000,
      'authorizer.class.name': 'org.apache.kafka.metadata.authorizer.StandardAuthorizer',
      'super.users': 'User:ANONYMOUS;User:weir;User:CN=weir',
    },
  });
  return { at, file: (name) => join(folder, name) };
}

/** Kafka's built-in validator accepts unsigned tokens. */
export function tokenFor(subject, lifetimeSeconds = 3600) {
  const nowSeconds = Math.floor(Date.now() / 1000);
  const part = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');
  return `${part({ alg: 'none' })}.${part({ sub: subject, iat: nowSeconds - 7200, exp: nowSeconds + lifetimeSeconds })}.`;
}
