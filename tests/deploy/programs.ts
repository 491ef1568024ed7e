import { installProgram, installPromtool } from '../../tools/stack/index.ts';
import { describeWithInstalled } from '../support/installed.ts';

const locate = (program) => (program === 'promtool' ? installPromtool() : installProgram(program));

/** `describe` for a suite that runs other programs. Its body gets their paths. */
export function describeWithPrograms(programs, name, body) {
  return describeWithInstalled(programs.map(locate), name, body);
}
