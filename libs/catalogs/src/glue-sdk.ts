/** The part of the SDK that is used. Naming it keeps hundreds of other commands out of the bundle. */
export {
  CreateDatabaseCommand,
  CreateTableCommand,
  DeleteTableCommand,
  GetSchemaVersionCommand,
  GetTableCommand,
  GlueClient,
  UpdateTableCommand,
} from '@aws-sdk/client-glue';
