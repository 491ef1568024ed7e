import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { CreateBucketCommand, S3Client } from '@aws-sdk/client-s3';
import { Child } from './child.ts';
import { DUMMY_AWS_ENV } from './credentials.ts';
import { installProgram } from './install.ts';
import { freePort, LOOPBACK } from './ports.ts';

/** Every MinIO that is started here has this bucket. */
export const BUCKET = 'lake';

export interface Minio {
  /** `http://127.0.0.1:PORT` */
  readonly endpoint: string;
  stop(): Promise<void>;
}

export async function startMinio(folder: string): Promise<Minio> {
  const program = await installProgram('minio');
  const address = `${LOOPBACK}:${await freePort()}`;
  const endpoint = `http://${address}`;
  const data = join(folder, 'data');
  await mkdir(data, { recursive: true });
  const server = new Child(
    program,
    ['server', '--quiet', '--address', address, '--certs-dir', join(folder, 'certs'), data],
    {
      env: {
        MINIO_ROOT_USER: DUMMY_AWS_ENV.AWS_ACCESS_KEY_ID,
        MINIO_ROOT_PASSWORD: DUMMY_AWS_ENV.AWS_SECRET_ACCESS_KEY,
        MINIO_UPDATE: 'off',
        MINIO_BROWSER: 'off',
        MINIO_CALLHOME_ENABLE: 'off',
      },
    },
  );
  const stop = async (): Promise<void> => {
    await server.stop('SIGKILL');
  };
  const isReady = (): Promise<boolean> =>
    fetch(`${endpoint}/minio/health/cluster`).then(
      (response) => response.ok,
      () => false,
    );
  const client = s3ClientFor(endpoint);
  try {
    await server.waitUntil('a health check', isReady);
    await client.send(new CreateBucketCommand({ Bucket: BUCKET }));
  } catch (error) {
    await stop();
    throw error;
  } finally {
    client.destroy();
  }
  return { endpoint, stop };
}

export function s3ClientFor(endpoint: string): S3Client {
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  return new S3Client({
    endpoint,
    region: DUMMY_AWS_ENV.AWS_REGION,
    forcePathStyle: true,
    credentials: {
      accessKeyId: DUMMY_AWS_ENV.AWS_ACCESS_KEY_ID,
      secretAccessKey: DUMMY_AWS_ENV.AWS_SECRET_ACCESS_KEY,
    },
  });
}
