import { describe, it } from 'vitest';
import { findOnPath, installProgram, MissingPrerequisite } from '../../tools/stack/index.ts';
import { withMissingNote } from '../../tools/stack/missing-note.ts';

function locate(program) {
  if (program !== 'promtool') return installProgram(program);
  const path = findOnPath(program);
  if (path) return path;
  throw new MissingPrerequisite(
    'promtool is not on PATH',
    'Install it: apt-get install promtool, or brew install prometheus.',
  );
}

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
