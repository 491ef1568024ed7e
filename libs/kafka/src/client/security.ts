/** A client's TLS and SASL settings. They are read for each connection and login, so that rotation needs no restart. */
import { readFile } from 'node:fs/promises';
import tls from 'node:tls';
import type { KafkaConfig, TlsConfig } from '@weir/config';
import { messageOf, WeirError } from '@weir/runtime';
import type { SASLOptions } from 'kafkajs';
import { kafkajsSasl } from './sasl.ts';

export type SecuritySettings = Pick<KafkaConfig, 'ssl' | 'sasl'>;

export interface Credentials {
  readonly tls: tls.ConnectionOptions | undefined;
  readonly sasl: SASLOptions | undefined;
}

const ADMISSION_ERRORS: ReadonlySet<string> = new Set([
  'kafka_authentication',
  'kafka_tls',
  'kafka_tls_files',
  'kafka_token',
]);

export class Security {
  private hasBeenAdmitted = false;

  constructor(private readonly readSettings: () => SecuritySettings) {}

  async credentials(): Promise<Credentials> {
    const { ssl, sasl } = this.readSettings();
    return {
      tls: ssl && (await readTlsFiles(ssl)),
      sasl: sasl && kafkajsSasl(sasl, () => this.readSettings().sasl),
    };
  }

  noteAdmitted(): void {
    this.hasBeenAdmitted = true;
  }

  /** Classifies a connection's error, which depends on whether any connection has worked before. */
  judge(error: WeirError, hasSocketOpened: boolean): WeirError {
    const { code, message, hint } = error;
    // Credentials that worked and now fail are probably half-way through a rotation, which is worth waiting out.
    if (this.hasBeenAdmitted)
      return ADMISSION_ERRORS.has(code) ? new WeirError('transient', code, message, { hint }) : error;
    // A listener that wants another protocol only hangs up.
    if (code !== 'kafka_unreachable' || !hasSocketOpened) return error;
    return new WeirError('transient', code, `${message} (do kafka.ssl and kafka.sasl match this listener?)`);
  }
}

async function readTlsFiles({ caFile, certFile, keyFile }: TlsConfig): Promise<tls.ConnectionOptions> {
  try {
    const [ca, cert, key] = await Promise.all(
      [caFile, certFile, keyFile].map((path) => (path === undefined ? undefined : readFile(path))),
    );
    return { secureContext: tls.createSecureContext({ ca, cert, key }) };
  } catch (error) {
    throw new WeirError('usage', 'kafka_tls_files', `Cannot use the files of kafka.ssl: ${messageOf(error)}`);
  }
}
