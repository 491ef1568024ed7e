/** An AWS SDK client that is loaded by its first request, and takes up rotated credentials. */

import { nameOf, refusesCredentials } from './aws-errors.ts';
import { type Deadline, withDeadline } from './deadline.ts';

const CREDENTIAL_PARTS = ['accessKeyId', 'secretAccessKey', 'sessionToken'] as const;

interface LoadedSdk {
  readonly client: {
    readonly config: {
      readonly systemClockOffset: number;
      credentials(): Promise<Partial<Record<(typeof CREDENTIAL_PARTS)[number], string>>>;
    };
  };
}

/** What every client must be made with. */
export interface SharedClientConfig {
  /** Callers own the retries: they log them, and a shutdown can end them. */
  readonly maxAttempts: 1;
  /** For the credential providers, which would otherwise read each file once in a process. */
  readonly ignoreCache: true;
  readonly systemClockOffset: number;
}

export class AwsConnection<Sdk extends LoadedSdk> {
  /** Whether a request has ever succeeded. */
  hasAnswered = false;
  private current: Promise<Sdk> | undefined;

  constructor(
    private readonly openClient: (config: SharedClientConfig) => Promise<Sdk>,
    /** The names of the errors after which a request is sent once more, at once. */
    private readonly repeatedErrors: ReadonlySet<string> = new Set(),
  ) {}

  /** A request whose credentials are refused is repeated if new ones are found. */
  async send<T>(timeoutMs: number, request: (sdk: Sdk, deadline: Deadline) => Promise<T>): Promise<T> {
    const attempt = async (opening: Promise<Sdk>): Promise<T> => {
      const sdk = await opening;
      return withDeadline(timeoutMs, (deadline) => request(sdk, deadline));
    };
    this.current ??= this.open(0);
    const used = this.current;
    const result = await attempt(used).catch(async (error: unknown) => {
      const isWorthRepeating = refusesCredentials(error)
        ? await withDeadline(timeoutMs, () => this.renewCredentials(used))
        : this.repeatedErrors.has(nameOf(error));
      if (isWorthRepeating) return attempt(this.current!);
      throw error;
    });
    this.hasAnswered = true;
    return result;
  }

  /**
   * Looks for credentials afresh, and says whether they differ from the refused ones. A client keeps for ever
   * those that state no expiry, as a file's do.
   */
  private async renewCredentials(refused: Promise<Sdk>): Promise<boolean> {
    const { config } = (await refused).client;
    if (this.current === refused) this.current = this.open(config.systemClockOffset);
    const before = await config.credentials();
    const now = await (await this.current!).client.config.credentials();
    return CREDENTIAL_PARTS.some((part) => before[part] !== now[part]);
  }

  private open(systemClockOffset: number): Promise<Sdk> {
    return this.openClient({ maxAttempts: 1, ignoreCache: true, systemClockOffset });
  }
}
