/** Claims as the items that Delta's S3DynamoDBLogStore reads and writes, so that Spark can share a table. */
import type * as Sdk from '@aws-sdk/client-dynamodb';
import { messageOf, systemClock, WeirError } from '@weir/runtime';
import { AwsConnection, type SharedClientConfig } from '../aws-connection.ts';
import { nameOf } from '../aws-errors.ts';
import { commitKey, LOG_FOLDER } from '../log-store.ts';
import { statusOf } from '../sdk-errors.ts';
import type { Claim, ClaimRegistry } from './claim-then-copy.ts';

const TIMEOUT_MS = 30_000;
const EXPIRY_SECONDS = 86_400;
/** Another engine may file other names than commits here. */
const ITEMS_PER_QUERY = 4;
const PASSING = /Throttling|Throughput|RequestLimit|TransactionConflict|ExpiredToken|RequestExpired/;

export interface DynamoDbOptions {
  readonly table: string;
  readonly endpoint?: string | undefined;
  readonly region?: string | undefined;
}

interface Connection {
  readonly sdk: typeof Sdk;
  readonly client: Sdk.DynamoDBClient;
}

export class DynamoDbRegistry implements ClaimRegistry {
  readonly type = 'dynamodb';
  private readonly connection = new AwsConnection((shared) => connect(this.options, shared));

  constructor(private readonly options: DynamoDbOptions) {}

  async newest(tablePath: string): Promise<Claim | undefined> {
    const query = {
      TableName: this.options.table,
      KeyConditionExpression: 'tablePath = :path',
      ExpressionAttributeValues: { ':path': { S: tablePath } },
      ConsistentRead: true,
      ScanIndexForward: false,
      Limit: ITEMS_PER_QUERY,
    };
    const { Items = [] } = await this.send(({ sdk, client }, abortSignal) =>
      client.send(new sdk.QueryCommand(query), { abortSignal }),
    );
    const item = Items.find(({ fileName }) => /^\d{20}\.json$/.test(fileName?.S ?? ''));
    return (
      item && {
        version: Number.parseInt(item.fileName!.S!, 10),
        tempPath: item.tempPath?.S ?? '',
        isComplete: item.complete?.S === 'true',
      }
    );
  }

  insert(tablePath: string, claim: Claim): Promise<boolean> {
    return this.putIf({
      Item: { ...itemOf(tablePath, claim), complete: { S: 'false' } },
      ConditionExpression: 'attribute_not_exists(fileName)',
    });
  }

  async complete(tablePath: string, claim: Claim): Promise<void> {
    const expireTime = Math.floor(systemClock.nowMs() / 1000) + EXPIRY_SECONDS;
    await this.putIf({
      Item: { ...itemOf(tablePath, claim), complete: { S: 'true' }, expireTime: { N: String(expireTime) } },
      ConditionExpression: 'tempPath = :tempPath',
      ExpressionAttributeValues: { ':tempPath': { S: claim.tempPath } },
    });
  }

  describe(tablePath: string): string {
    return `the items of the DynamoDB table ${this.options.table} whose tablePath is ${tablePath}`;
  }

  private putIf(input: Omit<Sdk.PutItemInput, 'TableName'>): Promise<boolean> {
    return this.send(async ({ sdk, client }, abortSignal) => {
      try {
        await client.send(new sdk.PutItemCommand({ ...input, TableName: this.options.table }), {
          abortSignal,
        });
        return true;
      } catch (error) {
        if (nameOf(error) === 'ConditionalCheckFailedException') return false;
        throw error;
      }
    });
  }

  private async send<T>(request: (connection: Connection, signal: AbortSignal) => Promise<T>): Promise<T> {
    try {
      return await this.connection.send(TIMEOUT_MS, (connection, { signal }) => request(connection, signal));
    } catch (error) {
      throw this.explain(error);
    }
  }

  private explain(cause: unknown): WeirError {
    const name = nameOf(cause);
    const status = statusOf(cause) ?? 500;
    const message = `Cannot use the DynamoDB table ${this.options.table}: ${messageOf(cause).split('\n')[0] || name}`;
    const lacksCredentials = name === 'CredentialsProviderError' && !this.connection.hasAnswered;
    if (!lacksCredentials && (status >= 500 || status < 300 || status === 429 || PASSING.test(name)))
      return new WeirError('transient', 'log_store_unavailable', message, { cause });
    const hint = /ResourceNotFound|Validation/.test(name)
      ? 'It must exist in storage.logStore.region, with the string keys tablePath (HASH) and fileName (RANGE).'
      : 'The AWS credentials need dynamodb:Query and dynamodb:PutItem on it.';
    return new WeirError('failed', 'log_store_refused', message, { cause, hint });
  }
}

function itemOf(tablePath: string, { version, tempPath }: Claim): Record<string, Sdk.AttributeValue> {
  const fileName = commitKey(version).slice(LOG_FOLDER.length);
  return { tablePath: { S: tablePath }, fileName: { S: fileName }, tempPath: { S: tempPath } };
}

async function connect(
  { endpoint, region }: DynamoDbOptions,
  shared: SharedClientConfig,
): Promise<Connection> {
  const { env } = process;
  const sdk = await import('@aws-sdk/client-dynamodb');
  const client = new sdk.DynamoDBClient({
    endpoint,
    region: region || env.AWS_REGION || env.AWS_DEFAULT_REGION || 'us-east-1',
    ...shared,
  });
  return { sdk, client };
}
