import { Agent as HttpAgent } from 'node:http';
import { Agent as HttpsAgent } from 'node:https';
import type { Socket } from 'node:net';
import { type ConnectionOptions, checkServerIdentity, connect, type PeerCertificate } from 'node:tls';
import { WeirError } from '@weir/runtime';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { getProxyForUrl } from 'proxy-from-env';

const POOL = { keepAlive: true, maxSockets: 64 };

export interface Agents {
  readonly httpAgent: HttpAgent;
  readonly httpsAgent: HttpAgent;
}

/** The socket pools of one connection. */
export function openAgents(caPem: string | undefined): Agents {
  const proxy = process.env.https_proxy || process.env.HTTPS_PROXY;
  return {
    httpAgent: new HttpAgent(POOL),
    httpsAgent: proxy ? new TunnelAgent(proxyUrl(proxy), caPem) : new HttpsAgent({ ...POOL, ca: caPem }),
  };
}

/** With no scheme it is plain HTTP, as for curl. The error leaves out the value, which may hold a password. */
function proxyUrl(stated: string): string {
  const url = stated.includes('://') ? stated : `http://${stated}`;
  if (/^https?:/i.test(url) && URL.canParse(url)) return url;
  throw new WeirError('usage', 'bad_proxy', 'HTTPS_PROXY is not an http:// or https:// URL', {
    hint: 'Set it to a URL such as http://proxy.example.com:3128, or unset it.',
  });
}

/** Goes through the proxy, but straight to the hosts of `NO_PROXY`. */
class TunnelAgent extends HttpsProxyAgent<string> {
  constructor(
    proxy: string,
    private readonly caPem: string | undefined,
  ) {
    // No limit on sockets: a tunnel that the proxy never answers would keep its place in the pool.
    super(proxy, { keepAlive: true });
  }

  override async connect(
    ...[request, target]: Parameters<HttpsProxyAgent<string>['connect']>
  ): Promise<Socket> {
    const options = {
      ...target,
      ca: this.caPem,
      // A tunnel to an IP address has no server name, and Node would check the certificate against the proxy's.
      checkServerIdentity: (_: string, certificate: PeerCertificate): Error | undefined =>
        checkServerIdentity(target.host ?? '', certificate),
    };
    return getProxyForUrl(`https://${request.getHeader('host')}`)
      ? super.connect(request, options)
      : connect(options as ConnectionOptions);
  }
}
