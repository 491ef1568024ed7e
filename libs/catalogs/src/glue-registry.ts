/** Reads AWS Glue Schema Registry. Only Glue's own "not found" means that a schema is absent. */
import type { SchemaId, SchemaRegistry, SchemaText } from '@weir/formats';
import { WeirError } from '@weir/runtime';
import { nameOf } from '@weir/store';
import { Glue, type GlueAddress } from './glue-client.ts';

const FORMATS = { AVRO: 'avro', PROTOBUF: 'protobuf', JSON: 'json' } as const;
const NO_VERSION = '00000000-0000-0000-0000-000000000000';

export class GlueRegistry implements SchemaRegistry {
  private readonly glue: Glue;

  constructor(address: GlueAddress) {
    this.glue = new Glue(address);
  }

  async schema(id: SchemaId): Promise<SchemaText | undefined> {
    // No version has a number for an id, but a check asks for one to try the connection.
    const SchemaVersionId = typeof id === 'string' ? id : NO_VERSION;
    const label = `schema ${id}`;
    try {
      const { SchemaDefinition: text, DataFormat } = await this.glue.send(({ sdk, client }, options) =>
        client.send(new sdk.GetSchemaVersionCommand({ SchemaVersionId }), options),
      );
      const format = DataFormat && FORMATS[DataFormat];
      if (!text || !format) throw new Error('the reply has no schema');
      return { format, text, references: [], label };
    } catch (cause) {
      if (nameOf(cause) === 'EntityNotFoundException') return undefined;
      const { reason, hint } = this.glue.explain(cause, 'GetSchemaVersion', 'schemaRegistry');
      const message = `Cannot read ${label} from Glue Schema Registry: ${reason}`;
      throw hint
        ? new WeirError('stop', 'registry_refused', message, { hint, cause })
        : new WeirError('transient', 'registry_unavailable', message, { cause });
    }
  }
}
