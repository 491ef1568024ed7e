/** Emulators of Azure Blob Storage, Google Cloud Storage and AWS Glue. All keep their data in memory. */
import { join } from 'node:path';
import { BlobServiceClient } from '@azure/storage-blob';
import { Child } from './child.ts';
import { installGoProgram, installNpmPackage, installVenv } from './install.ts';
import { BUCKET } from './minio.ts';
import { freePort, LOOPBACK } from './ports.ts';
import { type Server, serve } from './weak-stores.ts';

export const AZURE_ACCOUNT = 'weirtest';
export const AZURE_KEY: string = btoa('weir-test-secret');

export async function installAzurite(): Promise<string> {
  return join(await installNpmPackage('azurite', '3.37.0'), 'azurite-blob');
}

export function installFakeGcs(): Promise<string> {
  return installGoProgram('fake-gcs-server', 'github.com/fsouza/fake-gcs-server@v1.56.1');
}

export function installMoto(): Promise<string> {
  return installVenv('moto', 'moto-requirements.txt');
}

/** Its URL is the Blob endpoint of `AZURE_ACCOUNT`, which has a container named as MinIO's bucket is. */
export async function startAzurite(program: string): Promise<Server & { connectionString: string }> {
  const port = await freePort();
  const address = ['--blobHost', LOOPBACK, '--blobPort', String(port)];
  const args = [program, ...address, '--inMemoryPersistence', '--disableTelemetry', '--silent'];
  const env = { AZURITE_ACCOUNTS: `${AZURE_ACCOUNT}:${AZURE_KEY}` };
  const server = await serve('http', port, new Child(process.execPath, args, { env }));
  const url = `${server.url}/${AZURE_ACCOUNT}`;
  const connectionString = `DefaultEndpointsProtocol=http;AccountName=${AZURE_ACCOUNT};AccountKey=${AZURE_KEY};BlobEndpoint=${url}`;
  await BlobServiceClient.fromConnectionString(connectionString).createContainer(BUCKET);
  return { ...server, url, connectionString };
}

/** It has a bucket named as MinIO's is. */
export async function startFakeGcs(program: string): Promise<Server> {
  const port = await freePort();
  const host = `${LOOPBACK}:${port}`;
  const address = ['-scheme', 'http', '-host', LOOPBACK, '-port', String(port)];
  const names = ['-public-host', host, '-external-url', `http://${host}`];
  const args = [...address, ...names, '-backend', 'memory', '-log-level', 'error'];
  const server = await serve('http', port, new Child(program, args));
  await fetch(`${server.url}/storage/v1/b`, { method: 'POST', body: JSON.stringify({ name: BUCKET }) });
  return server;
}

export async function startMoto(python: string): Promise<Server> {
  const port = await freePort();
  return serve('http', port, new Child(python, ['-m', 'moto.server', '-H', LOOPBACK, '-p', String(port)]));
}
