/** The kinds of place that a native table can have, each with the settings by which Weir and the judges reach it. */
import { randomUUID } from 'node:crypto';
import { CreateBucketCommand } from '@aws-sdk/client-s3';
import { AssumeRoleCommand, STSClient } from '@aws-sdk/client-sts';
import { formatJson, parseJson } from '../../libs/iceberg/src/format/metadata.ts';
import { s3Client, s3Endpoint, tempFolder } from '../support/index.ts';
import { signatureOf, startGateway } from './catalog.ts';

const BUCKET_ARN = 'arn:aws:s3tables:us-east-1:111122223333:bucket/lake';
const MAX_METADATA_BYTES = 50_000_000;

export const newName = () => `lake.t${randomUUID().replaceAll('-', '')}`;
export const refusal = (status, message = 'not today') => ({
  status,
  body: JSON.stringify({ error: { message } }),
});

export interface Home {
  /** For a config's `table`. */
  newTable(): object;
  /** That table, for a judge, who passes no gateway. */
  direct(table): object;
  readonly isManaged?: boolean;
}

export const inFolder = (): Home => ({
  newTable: () => ({ format: 'iceberg', location: tempFolder() }),
  direct: (table) => table,
});

export function inCatalog(uri, catalog = { uri }, place = () => ({})): Home {
  return {
    newTable: () => ({ format: 'iceberg', name: newName(), catalog, ...place() }),
    direct: ({ name }) => ({ name, catalog: { uri } }),
  };
}

/** Temporary keys of MinIO's, as a catalog's reply has them. They allow these actions on the table's objects. */
export async function lendKeys(location, actions) {
  const sts = new STSClient({ endpoint: s3Endpoint() });
  const statement = { Effect: 'Allow', Action: actions, Resource: `arn:aws:s3:::${location.slice(5)}/*` };
  const policy = JSON.stringify({ Version: '2012-10-17', Statement: [statement] });
  const role = { RoleArn: 'arn:aws:iam::111122223333:role/table', RoleSessionName: 'weir', Policy: policy };
  const { Credentials: keys } = await sts.send(new AssumeRoleCommand(role)).finally(() => sts.destroy());
  return {
    's3.access-key-id': keys.AccessKeyId,
    's3.secret-access-key': keys.SecretAccessKey,
    's3.session-token': keys.SessionToken,
    's3.session-token-expires-at-ms': String(keys.Expiration.getTime()),
  };
}

/** A reply to a load or a create, with what `configOf(location)` gives as the credentials to its table. */
export async function withCredentials(reply, configOf) {
  const body = reply.status === 200 && parseJson(reply.body);
  if (!body.metadata) return reply;
  const { location } = body.metadata;
  return {
    ...reply,
    body: formatJson({
      ...body,
      'storage-credentials': [{ prefix: location, config: await configOf(location) }],
    }),
  };
}

/**
 * The rules of Amazon S3 Tables, as its guide states them, before the reference catalog. Each table gets a bucket, and
 * keys with which MinIO allows no LIST and no DELETE.
 */
export async function inS3Tables(uri): Promise<Home> {
  const s3 = s3Client();
  const keys = new Map();
  const keysFor = (location) => {
    if (!keys.has(location))
      keys.set(location, lendKeys(location, ['s3:GetObject', 's3:PutObject', 's3:AbortMultipartUpload']));
    return keys.get(location);
  };
  const intercept = async (request, forward) => {
    const { authorization = '' } = request.headers;
    if (!authorization.includes('/s3tables/') || !authorization.endsWith(signatureOf(request)))
      return refusal(403, 'Bad signature');
    const body = request.body ? parseJson(request.body) : {};
    if (body.namespace?.length > 1 || /[^\da-z_]/.test(body.name ?? body.namespace?.[0] ?? ''))
      return refusal(400, 'Bad name');
    if (request.url.endsWith('/register') || request.method === 'DELETE')
      return refusal(400, 'Not supported');
    if (body.schema) {
      if (body.location || body['stage-create'] !== false)
        return refusal(400, 'No location and no staged create');
      const bucket = `${randomUUID()}--table-s3`;
      await s3.send(new CreateBucketCommand({ Bucket: bucket }));
      return withCredentials(await forward(formatJson({ ...body, location: `s3://${bucket}` })), keysFor);
    }
    const reply = await forward();
    if (reply.body.length > MAX_METADATA_BYTES) return refusal(400, 'The metadata is too large');
    return body.updates ? reply : withCredentials(reply, keysFor);
  };
  const gateway = await startGateway(uri, intercept, encodeURIComponent(BUCKET_ARN));
  const catalog = {
    uri: gateway,
    warehouse: BUCKET_ARN,
    sigv4: { region: 'us-east-1', service: 's3tables' },
  };
  return { ...inCatalog(uri, catalog), isManaged: true };
}
