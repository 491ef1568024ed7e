/** `npm run simulate`: runs seeds, replays one with its trace, or measures many writers on one table. */
import { Command, InvalidArgumentError, Option } from 'commander';
import { failureText } from './failure-text.ts';
import { simulate } from './launch.ts';
import { MUTATIONS } from './mutations.ts';

function wholeNumber(text: string): number {
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Expected a whole number.');
}

const options = new Command('npm run simulate --')
  .option('--seeds <count>', 'how many seeds to run', wholeNumber, 100)
  .option('--from <seed>', 'the first of them', wholeNumber, 1)
  .option('--step <count>', 'from one to the next, to stay with one kind of run', wholeNumber, 1)
  .option('--seed <seed>', 'replay one seed and print its trace', wholeNumber)
  .option('--writers <count>', 'measure this many writers on one table', wholeNumber)
  .addOption(
    new Option('--without <rule>', 'remove a safety rule').choices(MUTATIONS.map(({ name }) => name)),
  )
  .parse()
  .opts<{ seeds: number; from: number; step: number; seed?: number; writers?: number; without?: string }>();
const mutation = MUTATIONS.find(({ name }) => name === options.without);

if (options.writers !== undefined) {
  const load = { writers: options.writers, seed: options.seed ?? 1, warmUpMs: 120_000, measuredMs: 180_000 };
  console.log(await simulate({ kind: 'scale', ...load }, mutation));
} else if (options.seed !== undefined) {
  const result = (await simulate({ kind: 'trace', seeds: [options.seed] }, mutation))[0]!;
  console.log(result.trace.join('\n'));
  console.log(result.failure ? failureText(result, mutation) : `Seed ${result.seed} passes`);
  process.exitCode = result.failure ? 1 : 0;
} else {
  const { from, seeds, step } = options;
  const range = { first: from, last: from + (seeds - 1) * step, step, maxFailures: mutation ? 1 : 10 };
  const { seedsRun, failures, counts, cpuSeconds } = await simulate({ kind: 'seeds', ...range }, mutation);
  for (const event of Object.keys(counts).sort())
    console.log(`${String(counts[event]).padStart(8)} ${event}`);
  for (const failure of failures) console.log(`\n${failureText(failure, mutation)}`);
  console.log(`\n${failures.length} of ${seedsRun} seeds failed, in ${cpuSeconds.toFixed(1)} s of CPU`);
  process.exitCode = failures.length > 0 ? 1 : 0;
}
