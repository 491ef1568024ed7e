import http from 'node:http';

const POOL = { keepAlive: true, maxSockets: 64 };

/** The socket pools of one connection. TLS is loaded only when it is used. */
export class Agents {
  readonly httpAgent: http.Agent = new http.Agent(POOL);
  private secure: http.Agent | undefined;

  constructor(private readonly caPem: string | undefined) {}

  async httpsAgent(): Promise<http.Agent> {
    const { Agent } = await import('node:https');
    this.secure ??= new Agent({ ...POOL, ca: this.caPem });
    return this.secure;
  }
}
