import type { Mutation } from './mutations.ts';
import type { SeedResult } from './run-seed.ts';

export function failureText({ seed, failure }: SeedResult, mutation?: Mutation): string {
  const replay = `npm run simulate -- --seed ${seed}${mutation ? ` --without ${mutation.name}` : ''}`;
  return `Seed ${seed} breaks "${failure!.rule}": ${failure!.message}\nReplay it with: ${replay}`;
}
