import type { Action, DomainMetadata, Metadata, Protocol, Txn } from '../actions.ts';

/** All of a version but its files, built by applying actions oldest first. */
export class TableState {
  protocol: Protocol | undefined;
  metadata: Metadata | undefined;
  readonly txns: Map<string, Txn>;
  readonly domains: Map<string, DomainMetadata>;

  constructor(base?: TableState) {
    this.protocol = base?.protocol;
    this.metadata = base?.metadata;
    this.txns = new Map(base?.txns);
    this.domains = new Map(base?.domains);
  }

  apply(actions: readonly Action[]): void {
    for (const { protocol, metaData, txn, domainMetadata } of actions) {
      if (protocol) this.protocol = protocol;
      if (metaData) this.metadata = metaData;
      if (txn) this.txns.set(txn.appId, txn);
      if (domainMetadata?.removed) this.domains.delete(domainMetadata.domain);
      else if (domainMetadata) this.domains.set(domainMetadata.domain, domainMetadata);
    }
  }
}
