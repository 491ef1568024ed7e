import type { Secrets } from './secret-keys.ts';

export type Path = readonly (string | number)[];

/** Every scalar stays text until the schema reads it, so `007` survives and `${PORT}` can be a number. */
export type Content = string | Setting[] | Map<string, Setting> | undefined;

/** A place in the file. Asking for one that is not there gives an unstated setting on its parent's line. */
export class Setting {
  constructor(
    readonly path: Path,
    readonly line: number,
    readonly content: Content,
    /** Its text came from a variable or a file, so it may be a secret. */
    readonly isExpanded: boolean = false,
    readonly secrets?: Secrets,
    /** As it was written, if it has references. */
    readonly template?: string,
  ) {}

  at(...path: Path): Setting {
    const [step, ...rest] = path;
    if (step === undefined) return this;
    const child =
      typeof step === 'number' ? Array.isArray(this.content) && this.content[step] : this.entries.get(step);
    return (child || new Setting([...this.path, step], this.line, undefined)).at(...rest);
  }

  get isStated(): boolean {
    return this.content !== undefined;
  }

  get text(): string | undefined {
    return typeof this.content === 'string' ? this.content : undefined;
  }

  /** A single value stands for a list of one. */
  get items(): readonly Setting[] {
    if (Array.isArray(this.content)) return this.content;
    return this.text === undefined ? [] : [this];
  }

  get entries(): ReadonlyMap<string, Setting> {
    return this.content instanceof Map ? this.content : new Map();
  }

  /** Maps are merged key by key, and a key with no value is taken out. Anything else is replaced. */
  overlaidWith(top: Setting): Setting {
    if (!(top.content instanceof Map)) return top;
    const entries = new Map(this.entries);
    for (const [name, setting] of top.content) {
      if (setting.isStated) entries.set(name, this.at(name).overlaidWith(setting));
      else entries.delete(name);
    }
    return new Setting(top.path, top.line, entries);
  }

  /** Like `pipelines[0].flush.interval`. */
  get name(): string {
    const steps = this.path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${step}`));
    return steps.join('').slice(1) || 'the file';
  }

  /** Strings, arrays and Maps: an object would move a key like `1` to the front. */
  toValue(): unknown {
    if (Array.isArray(this.content)) return this.content.map((item) => item.toValue());
    if (!(this.content instanceof Map)) return this.content;
    return new Map([...this.content].map(([key, child]) => [key, child.toValue()]));
  }
}
