import { describe, it } from 'vitest';
import { installProgram, installPromtool, MissingPrerequisite } from '../../tools/stack/index.ts';
import { withMissingNote } from '../../tools/stack/missing-note.ts';

const locate = (program) => (program === 'promtool' ? installPromtool() : installProgram(program));

/** `describe` for a suite that runs other programs. Its body gets their paths. */
export async function describeWithPrograms(programs, name, body) {
  try {
    const paths = await Promise.all(programs.map(locate));
    describe(name, () => body(...paths));
  } catch (error) {
    if (!(error instanceof MissingPrerequisite)) throw error;
    describe(withMissingNote(name, `${error.message}. ${error.hint}`), () => {
      it.runIf(false)('the whole suite', () => undefined);
    });
  }
}
