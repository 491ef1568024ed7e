/** Logs in to an SFTP server whose host key is trusted. */
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { homedir, userInfo } from 'node:os';
import { join } from 'node:path';
import type { SftpConfig } from '@weir/config';
import { messageOf, WeirError } from '@weir/runtime';
import ssh2, { type ConnectConfig, type ServerHostKeyAlgorithm, type SFTPWrapper } from 'ssh2';
import { fingerprintOf, trustedKeys, untrustedKey } from './host-keys.ts';

export interface SftpServer {
  /** `sftp://host:port`, for messages. */
  readonly name: string;
  readonly host: string;
  readonly port: number;
  readonly config: SftpConfig;
  /** The socket of an SSH agent. */
  readonly agent: string | undefined;
}

export interface SftpSession {
  readonly sftp: SFTPWrapper;
  end(): void;
}

const LOGIN_TIMEOUT_MS = 20_000;
const KEEPALIVE_MS = 10_000;
const USUAL_KEY_FILES = ['id_ed25519', 'id_ecdsa', 'id_rsa'];
const HOST_KEY_ALGORITHMS: readonly ServerHostKeyAlgorithm[] = [
  'ssh-ed25519',
  'ecdsa-sha2-nistp256',
  'ecdsa-sha2-nistp384',
  'ecdsa-sha2-nistp521',
  'rsa-sha2-512',
  'rsa-sha2-256',
  'ssh-rsa',
];

/** `onEnd` is told once the session is of no more use. A request sent after that would never be answered. */
export async function openSession(server: SftpServer, onEnd: () => void): Promise<SftpSession> {
  const { name, host, port, config } = server;
  const trusted = await trustedKeys(config, host, port);
  const isKnownType = (algorithm: string): number =>
    Number(trusted.types.includes(algorithm.replace(/^rsa-.*/, 'ssh-rsa')));
  const credentials = await credentialsFor(server);
  const client = new ssh2.Client();
  return new Promise((resolve, reject) => {
    let refusal: WeirError | undefined;
    const fail = (error: Error & { level?: string }): void => {
      // The next way of logging in is tried after an agent that cannot be reached.
      if (error.level === 'agent') return;
      client.destroy();
      onEnd();
      reject(refusal ?? explained(name, credentials.username, error));
    };
    client.on('error', fail).on('close', () => fail(new Error('the connection was closed')));
    client.on('keyboard-interactive', (_title, _instructions, _language, prompts, answer) =>
      answer(prompts.map(() => config.password ?? '')),
    );
    client.on('ready', () =>
      client.setNoDelay(true).sftp((error, sftp) => {
        if (error) fail(error);
        else resolve({ sftp: sftp.on('error', fail), end: (): void => void client.destroy() });
      }),
    );
    client.connect({
      host,
      port,
      ...credentials,
      readyTimeout: LOGIN_TIMEOUT_MS,
      keepaliveInterval: KEEPALIVE_MS,
      algorithms: { serverHostKey: HOST_KEY_ALGORITHMS.toSorted((a, b) => isKnownType(b) - isKnownType(a)) },
      hostVerifier: (key: Buffer): boolean => {
        const presented = fingerprintOf(key);
        if (!trusted.fingerprints.has(presented)) refusal = untrustedKey(name, presented, trusted);
        return refusal === undefined;
      },
    });
  });
}

type Credentials = Pick<ConnectConfig, 'password' | 'privateKey' | 'passphrase' | 'agent' | 'tryKeyboard'> & {
  readonly username: string;
};

/** With neither a password nor a key stated, it does as `ssh` does. */
async function credentialsFor({ config, agent }: SftpServer): Promise<Credentials> {
  const { username = userInfo().username, password, passphrase } = config;
  const isStated = password !== undefined || config.privateKey !== undefined;
  const credentials = {
    username,
    password,
    tryKeyboard: password !== undefined,
    ...(!isStated && { agent }),
  };
  const usual = isStated ? [] : USUAL_KEY_FILES.map((file) => join(homedir(), '.ssh', file));
  const path = config.privateKey ?? usual.find((each) => existsSync(each));
  if (path === undefined) return credentials;
  try {
    const privateKey = await readFile(path);
    const parsed = ssh2.utils.parseKey(privateKey, passphrase);
    if (parsed instanceof Error) throw parsed;
    if (!parsed.isPrivateKey()) throw new Error('it is a public key');
    return { ...credentials, privateKey, passphrase };
  } catch (error) {
    if (!isStated && agent) return credentials;
    throw new WeirError('usage', 'bad_private_key', `Cannot use the key ${path}: ${messageOf(error)}`, {
      hint: 'Check storage.sftp.privateKey and storage.sftp.passphrase.',
    });
  }
}

function explained(server: string, username: string, error: Error & { level?: string }): WeirError {
  if (error.level !== 'client-authentication')
    return new WeirError('transient', 'sftp_unreachable', `Cannot reach ${server}: ${error.message}`);
  return new WeirError('failed', 'sftp_login_refused', `${server} refused the login of ${username}`, {
    hint: 'Check storage.sftp: username, and password or privateKey.',
  });
}
