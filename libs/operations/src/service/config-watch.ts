/** Decides when a running service should take up another version of its config. */
import type { ConfigVersion } from '@weir/config';
import { type Clock, type Logger, WeirError } from '@weir/runtime';

/** What a config was refused for may pass: a file appears, a table is altered, a new password becomes valid. */
const TRY_AGAIN_MS = 10_000;
const EDIT_REFUSED = 'The config was not reloaded, and the old one stays';
const SECRETS_REFUSED = 'The changed credentials cannot be used yet, and the old ones stay';

/** A change counts once two looks in a row agree, so that a file which is half written is not taken. */
class Changes {
  private last: string;

  constructor(private taken: string) {
    this.last = taken;
  }

  take(stamp: string, atOnce: boolean): boolean {
    const isNew = stamp !== this.taken && (atOnce || stamp === this.last);
    this.last = stamp;
    if (isNew) this.taken = stamp;
    return isNew;
  }
}

export class ConfigWatch {
  private edits: Changes;
  private secrets: Changes;
  private isAsked = false;
  /** An edit that has not been taken up yet. */
  private wantedText: string | undefined;
  private wantsSecrets = false;
  private triedMs = 0;
  private readonly reported: Set<string> = new Set();

  constructor(
    public version: ConfigVersion,
    private readonly watchesEdits: boolean,
    private readonly env: { readonly clock: Clock; readonly logger: Logger },
  ) {
    this.edits = new Changes(version.editsStamp('loaded'));
    this.secrets = new Changes(version.secretsStamp('loaded'));
  }

  askForReload(): void {
    this.isAsked = true;
  }

  /** `apply` throws if it refuses a version, and has then changed nothing. */
  async look(apply: (next: ConfigVersion) => Promise<void>, atOnce: boolean): Promise<void> {
    const { version, isAsked } = this;
    this.isAsked = false;
    const isEdited =
      (isAsked || this.watchesEdits) && this.edits.take(version.editsStamp('now'), isAsked || atOnce);
    const isRotated = this.secrets.take(version.secretsStamp('now'), isAsked || atOnce);
    const nowMs = this.env.clock.nowMs();
    if (isAsked || isEdited) await this.readEdit();
    else if (!isRotated && !atOnce && nowMs - this.triedMs < TRY_AGAIN_MS) return;
    this.triedMs = nowMs;
    this.wantsSecrets ||= isRotated;

    const take = async (next: ConfigVersion): Promise<void> => {
      await apply(next);
      this.version = next;
      this.secrets = new Changes(next.secretsStamp('loaded'));
      this.wantsSecrets = false;
      this.reported.delete(SECRETS_REFUSED);
    };
    await this.reporting(EDIT_REFUSED, async () => {
      if (this.wantedText === undefined) return;
      await take(version.edited(this.wantedText));
      this.edits = new Changes(this.version.editsStamp('loaded'));
      this.wantedText = undefined;
    });
    // An edit with a mistake must not keep a new password out.
    await this.reporting(SECRETS_REFUSED, async () => {
      if (this.wantsSecrets) await take(version.withCurrentSecrets());
    });
  }

  private async readEdit(): Promise<void> {
    this.reported.clear();
    this.wantedText = undefined;
    if (!this.version.file) this.env.logger.warn('There is no config file to reload');
    await this.reporting(EDIT_REFUSED, async () => {
      this.wantedText = this.version.currentText();
    });
  }

  /** A refusal is logged once, however often it is tried again. */
  private async reporting(outcome: string, work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      if (!(error instanceof WeirError)) throw error;
      if (this.reported.has(outcome)) return;
      this.reported.add(outcome);
      const { message, code, hint } = error;
      this.env.logger.error(`${outcome}: ${message}`, { code: 'reload_refused', cause: code, hint });
    }
  }
}
