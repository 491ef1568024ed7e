import { describe, expect, it } from 'vitest';
import { failureText } from '../simulator/failure-text.ts';
import { simulate } from '../simulator/launch.ts';
import { MUTATIONS } from '../simulator/mutations.ts';

const MAX_SEEDS = 3000;

describe('the simulator fails', () => {
  it.each(MUTATIONS)('without $name', async (mutation) => {
    const { first = 1, step = 1 } = mutation.seeds ?? {};
    const { failures } = await simulate(
      { kind: 'seeds', first, step, last: MAX_SEEDS * step, maxFailures: 1 },
      mutation,
    );
    const [caught] = failures;
    expect(caught, `${MAX_SEEDS} seeds pass without this rule`).toBeDefined();
    console.log(failureText(caught!, mutation));
    expect(caught!.failure!.rule).toBe(mutation.caughtBy);

    // The mutation must be the cause.
    const [intact] = await simulate({ kind: 'trace', seeds: [caught!.seed] });
    expect(intact!.failure).toBeUndefined();
  });
});
