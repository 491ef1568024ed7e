/** What the ledger records of the settings that may leave a record with no row. */
import { isSameName } from '@weir/columns';
import type { PipelineConfig } from '@weir/config';
import { parseExpression, type Syntax } from '@weir/expressions';
import type { SkipRule } from '@weir/ledger';
import { splitOf } from '../reshape/reshaping.ts';

/** `shaping` is the `shapingHash` of the config's plan. Undefined if nothing is ever skipped. */
export function skipRuleOf(config: PipelineConfig, shaping: bigint): SkipRule | undefined {
  const split = splitOf(config);
  const text = split === undefined ? config.filter?.text : `${split}\n${config.filter?.text ?? ''}`;
  return text === undefined ? undefined : { text, inputs: inputsOf(config), shaping };
}

/** The computed columns that the filter reads, directly or through others, and the zone of their times. */
function inputsOf({ filter, table }: PipelineConfig): string[] {
  if (!filter) return [];
  const texts = new Set([filter.text]);
  const inputs = new Set(table.timeZone === 'UTC' ? [] : [table.timeZone]);
  for (const text of texts) {
    for (const name of namesIn(parseExpression(text))) {
      const from = table.columns?.find((column) => isSameName(column.name, name))?.from;
      if (!from) continue;
      texts.add(from.text);
      inputs.add(`${name.toLowerCase()}: ${from.text}`);
    }
  }
  return [...inputs];
}

function namesIn(syntax: Syntax): string[] {
  switch (syntax.kind) {
    case 'name':
      return syntax.isVariable ? [] : [syntax.name];
    case 'member':
      return namesIn(syntax.of);
    case 'cast':
      return namesIn(syntax.operand);
    case 'call':
      return syntax.args.flatMap(namesIn);
    default:
      return [];
  }
}
