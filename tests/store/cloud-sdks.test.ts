/** The SDKs as the built command has them: loaded only when used, and able to sign in. */
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { expect, it, onTestFinished } from 'vitest';
import { describeWith, runWeir, s3Location, tempFolder, writeConfig } from '../support/index.ts';

const NEW_CERTIFICATE =
  'req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=cloud -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem';
/** Whatever an SDK may try, it can look up no host. */
const NO_DNS = `--import=data:text/javascript,${encodeURIComponent("import dns from 'node:dns'; dns.lookup = (host) => { throw new Error(host) }")}`;

/** The bundle notes where each part of it came from. */
async function sdksLoadedBy(args, cwd, env = {}) {
  const coverage = tempFolder();
  const exit = await runWeir(args, {
    cwd,
    env: { ...env, NODE_V8_COVERAGE: coverage, NODE_OPTIONS: NO_DNS },
  });
  const scripts = readdirSync(coverage).flatMap(
    (name) => JSON.parse(readFileSync(join(coverage, name), 'utf8')).result,
  );
  const code = scripts
    .flatMap(({ url }) => (/^file:.*\.m?js$/.test(url) ? url + readFileSync(fileURLToPath(url)) : []))
    .join();
  const sdks = [
    '@aws-sdk/client-s3',
    '@aws-sdk/client-glue',
    '@azure/storage-blob',
    '@azure/identity',
    'google-auth-library',
  ];
  return { exit, sdks: sdks.filter((name) => code.includes(`node_modules/${name}/`)) };
}

/** Trades the pod's token for another, and denies every request for objects. */
async function startCloud(folder) {
  execFileSync('openssl', NEW_CERTIFICATE.split(' '), { cwd: folder, stdio: 'pipe' });
  const [key, cert] = ['key.pem', 'cert.pem'].map((name) => readFileSync(join(folder, name)));
  const shown = [];
  const server = createServer({ key, cert }, async (request, response) => {
    const answer = (status, body) =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    if ((await text(request)).includes('token-of-the-pod'))
      return answer(200, { access_token: 'traded', token_type: 'Bearer', expires_in: 3600 });
    if (request.url.endsWith('openid-configuration')) {
      const endpoints = ['authorization_endpoint', 'token_endpoint', 'jwks_uri'].map((name) => [
        name,
        `${url}/adfs/${name}`,
      ]);
      return answer(200, { issuer: `${url}/adfs`, ...Object.fromEntries(endpoints) });
    }
    shown.push(request.headers.authorization);
    return answer(403, {});
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const url = `https://127.0.0.1:${server.address().port}`;
  return { url, shown };
}

describeWith(['minio'], 'a run on S3', () => {
  it('loads no SDK of Azure, Google or Glue', async () => {
    const cwd = tempFolder();
    writeFileSync(join(cwd, 'rows.csv'), 'id\n1\n');
    writeConfig({ pipelines: [{ name: 'rows', table: { location: s3Location() } }] }, cwd);
    expect(await sdksLoadedBy(['load', 'rows.csv'], cwd)).toMatchObject({
      exit: { code: 0 },
      sdks: ['@aws-sdk/client-s3'],
    });
  });
});

it.each([
  ['az', ['@azure/storage-blob', '@azure/identity'], 'Storage Blob Data Contributor'],
  ['gs', ['google-auth-library'], 'roles/storage.objectUser'],
])('%s:// signs in by workload identity, and names the role that it lacks', async (scheme, sdks, role) => {
  const cwd = tempFolder();
  const { url, shown } = await startCloud(cwd);
  const file = join(cwd, 'token');
  writeFileSync(file, 'token-of-the-pod');
  const google = {
    type: 'external_account',
    audience: 'pool',
    subject_token_type: 'jwt',
    token_url: `${url}/sts`,
    credential_source: { file },
  };
  writeFileSync(join(cwd, 'google.json'), JSON.stringify(google));
  const env = {
    NODE_EXTRA_CA_CERTS: join(cwd, 'cert.pem'),
    GOOGLE_APPLICATION_CREDENTIALS: join(cwd, 'google.json'),
    AZURE_TOKEN_CREDENTIALS: 'WorkloadIdentityCredential',
    AZURE_AUTHORITY_HOST: url,
    // For any other tenant the SDK asks Microsoft about the authority.
    AZURE_TENANT_ID: 'adfs',
    AZURE_CLIENT_ID: 'weir',
    AZURE_FEDERATED_TOKEN_FILE: file,
  };
  const storage = { azure: { endpoint: `${url}/acme` }, gcs: { endpoint: url } };
  writeConfig({ storage, pipelines: [{ name: 'rows', table: { location: `${scheme}://lake/t` } }] }, cwd);
  expect(await sdksLoadedBy(['check'], cwd, env)).toMatchObject({
    exit: { code: 1, stdout: expect.stringContaining(role) },
    sdks,
  });
  expect(shown).toEqual(['Bearer traded']);

  const without = {
    ...env,
    GOOGLE_APPLICATION_CREDENTIALS: join(cwd, 'none'),
    AZURE_FEDERATED_TOKEN_FILE: join(cwd, 'none'),
  };
  const { stdout } = await runWeir(['check'], { cwd, env: { ...without, NODE_OPTIONS: NO_DNS } });
  expect(stdout).toContain('no credentials could be had');
});
