import { fileURLToPath } from 'node:url';
import { runPython } from '../support/index.ts';

export const programPath = (name) => fileURLToPath(new URL(`programs/${name}`, import.meta.url));

/** Runs a script that sees all of programs/judge.py. */
export function runJudge(script, input) {
  const header = `import sys; sys.dont_write_bytecode = True; sys.path.append(${JSON.stringify(programPath(''))})`;
  return runPython(`${header}\nfrom judge import *\n${script}`, input);
}

/** For each snapshot, the rows that PyIceberg and delta-rs agree on: in all, and under each filter. */
export function judgeSnapshots(location, options = {}) {
  return runJudge('result = judge_snapshots(**input)', { location, ...options });
}

/** Runs a script that sees all of programs/native.py. */
export function runPyIceberg(script, input) {
  return runJudge(`from native import *\n${script}`, input);
}

/** Queries a native table, given as a config has it. */
export function queryIceberg(table, sql = 'select * from t') {
  return runPyIceberg('result = query(**input)', { table, sql });
}
