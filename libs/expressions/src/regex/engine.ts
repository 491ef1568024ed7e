/** The one place that touches re2js. It reaches inside the library to count steps, so the version is pinned. */

import { createRequire } from 'node:module';
import type { Matcher, RE2JS } from 're2js';
import { Incalculable } from '../term.ts';

interface EngineInput {
  step(position: number): number;
}

/** A shorter text cannot use up its steps. */
const COUNTED_FROM_LENGTH = 1000;
const FREE_STEPS = 4_000_000;
const STEPS_PER_CHARACTER = 32;

/**
 * One search takes linear time, but finding every match need not: for `a*b|a`, each search reads a text of a's
 * to its end. So the searches of one text share an allowance of steps, which is the same on every machine.
 */
export class Engine {
  private readonly compiled: RE2JS;
  private stepsLeft: number | undefined;

  /** Takes RE2's syntax. Compiling an expression is synchronous, so the library is loaded by `require`. */
  constructor(source: string) {
    const library: typeof import('re2js') = createRequire(import.meta.url)('re2js');
    this.compiled = library.RE2JS.compile(source);
    const inner = this.compiled.re2();
    // It would scan the rest of the text for the pattern's literals before each search.
    inner.prefilter = null;
    const execute = inner.executeEngine.bind(inner);
    inner.executeEngine = (input: EngineInput, position: number, anchor: number, captures: number) => {
      if (this.stepsLeft !== undefined) this.countStepsOf(input);
      return execute(input, position, anchor, captures);
    };
  }

  test(text: string): boolean {
    this.stepsLeft = undefined;
    return this.compiled.test(text);
  }

  matcher(text: string): Matcher {
    const isCounted = text.length >= COUNTED_FROM_LENGTH;
    this.stepsLeft = isCounted ? FREE_STEPS + STEPS_PER_CHARACTER * text.length : undefined;
    return this.compiled.matcher(text);
  }

  private countStepsOf(input: EngineInput): void {
    const { step } = input;
    input.step = (position) => {
      if (--this.stepsLeft! >= 0) return step.call(input, position);
      throw new Incalculable('out_of_range', 'the pattern would read the text again for each of its matches');
    };
  }
}
