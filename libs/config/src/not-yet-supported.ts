/** Settings that the schema knows and this version cannot honour. They are refused, never ignored. */
import { type Mistake, mistakeAt } from './mistake.ts';
import type { Setting } from './setting.ts';

export interface Restriction {
  /** From the top of the file; `pipelines` stands for each pipeline. */
  readonly path: string;
  /** Refuses only values in which this finds a match. Without it, anything but `false`. */
  readonly values?: RegExp;
}

export const NOT_YET_SUPPORTED: readonly Restriction[] = [
  { path: 'pipelines.source.format', values: /^(csv|parquet)$/ },
  { path: 'pipelines.source.envelope', values: /^debezium$/ },
  { path: 'pipelines.write.mode', values: /^(dedupe|upsert)$/ },
  { path: 'pipelines.iceberg' },
];

export function* unsupportedSettings(
  root: Setting,
  restrictions: readonly Restriction[],
): Generator<Mistake> {
  for (const { path, values } of restrictions) {
    const steps = path.split('.');
    const settings =
      steps[0] === 'pipelines'
        ? root.at('pipelines').items.map((pipeline) => pipeline.at(...steps.slice(1)))
        : [root.at(...steps)];
    for (const setting of settings) {
      const match = values?.exec(setting.text ?? '');
      if (match) yield mistakeAt(setting, `${match[0]} is not supported by this version of Weir`);
      if (!values && setting.isStated && setting.text?.toLowerCase() !== 'false') {
        yield mistakeAt(setting, 'not supported by this version of Weir');
      }
    }
  }
}
