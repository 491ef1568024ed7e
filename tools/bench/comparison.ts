/** Runs contenders in turn, and lays their figures out side by side. */

export interface Metric<Sample> {
  readonly label: string;
  readonly decimals: number;
  of(sample: Sample): number;
}

/** Each round starts with the next contender, so that none always has the warm or the cold machine. */
export async function interleave<
  Contender extends { readonly name: string; readonly maxRounds?: number },
  Sample,
>(
  contenders: readonly Contender[],
  rounds: number,
  runOnce: (contender: Contender, round: number) => Promise<Sample>,
): Promise<Map<string, Sample[]>> {
  const samples = new Map(contenders.map(({ name }) => [name, [] as Sample[]]));
  for (let round = 0; round < rounds; round++) {
    for (let turn = 0; turn < contenders.length; turn++) {
      const contender = contenders[(round + turn) % contenders.length]!;
      if (round >= (contender.maxRounds ?? rounds)) continue;
      samples.get(contender.name)!.push(await runOnce(contender, round + 1));
    }
  }
  return samples;
}

/** A Markdown table of medians with their ranges, and the first contender's ratio to each other one. */
export function compare<Sample>(
  samples: ReadonlyMap<string, readonly Sample[]>,
  metrics: readonly Metric<Sample>[],
): string {
  const [subject, ...others] = samples.keys();
  const header = ['', ...samples.keys(), ...others.map((other) => `${subject} / ${other}`)];
  const rows = metrics.map(({ label, decimals, of }) => {
    const series = [...samples.values()].map((runs) => runs.map(of));
    const [ours, ...theirs] = series.map(median);
    return [
      label,
      ...series.map((values) => withRange(values, decimals)),
      ...theirs.map((value) => `${(ours! / value).toFixed(2)}×`),
    ];
  });
  const widths = header.map((_, column) => Math.max(...[header, ...rows].map((row) => row[column]!.length)));
  return [header, widths.map((width) => '-'.repeat(width)), ...rows]
    .map((row) => `| ${row.map((cell, column) => cell.padEnd(widths[column]!)).join(' | ')} |`)
    .join('\n');
}

export function formatNumber(value: number, decimals = 0): string {
  return value.toLocaleString('en-US', { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
}

function withRange(values: readonly number[], decimals: number): string {
  const [middle, low, high] = [median(values), Math.min(...values), Math.max(...values)].map((value) =>
    formatNumber(value, decimals),
  );
  return low === high ? middle! : `${middle} (${low} to ${high})`;
}

function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2;
}
