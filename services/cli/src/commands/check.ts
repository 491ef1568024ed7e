import { type CheckResult, check, formatValue, type PipelineCheck } from '@weir/weir';
import type { AddCommand } from '../shell.ts';
import { formatFields, formatRows } from '../text-table.ts';

export const addCheck: AddCommand = (parent, shell): void => {
  parent
    .command('check')
    .description('Try the config, Kafka, the registry and the store, and preview rows; changes no table')
    .examples('weir check', 'weir check -c prod.yaml -p clicks')
    .action(
      shell.action(
        check,
        ({ pipelines }) => pipelines.map(textOf).join('\n\n'),
        ({ ok, pipelines }) => ({ ok, pipelines: pipelines.map(jsonOf) }),
      ),
    );
};

function jsonOf({ pipeline, results, preview, warnings }: PipelineCheck): object {
  const checks = results.map(({ subject, outcome }) =>
    typeof outcome === 'string'
      ? { subject, ok: true, message: outcome }
      : { subject, ok: false, message: outcome.message, code: outcome.code, hint: outcome.hint },
  );
  const rows = preview?.rows.map((row) =>
    Object.fromEntries(
      preview.fields.map(({ name, type }, index) => [
        name,
        row[index] === null ? null : formatValue(type, row[index]!),
      ]),
    ),
  );
  return { pipeline, checks, warnings, counts: preview?.counts, rows };
}

function textOf({ pipeline, results, preview, warnings }: PipelineCheck): string {
  const advice = warnings.map((text): [string, string] => ['  WARNING connector', text]);
  const lines = formatFields([...results.flatMap(linesOf), ...advice]);
  const rows = preview && preview.rows.length > 0 ? `\n\n${formatRows(preview.fields, preview.rows)}` : '';
  return `${pipeline}\n${lines}${rows}`;
}

function linesOf({ subject, outcome }: CheckResult): [string, string][] {
  if (typeof outcome === 'string') return [[`  ok      ${subject}`, outcome]];
  const hint: [string, string][] = outcome.hint === undefined ? [] : [['', outcome.hint]];
  return [[`  FAILED  ${subject}`, outcome.message], ...hint];
}
