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

/** The ids of a native table's rows, and the keys of its dead letters as numbers. */
export function readIcebergIds(table) {
  const script = `
column = lambda table, name: open_table(table).scan(selected_fields=[name]).to_arrow()[name].to_pylist()
result = {
    "rows": sorted(column(input[0], "id")),
    "dead": sorted(map(int, column(input[1], "key"))),
    "version": open_table(input[0]).metadata.last_sequence_number - 1,
}`;
  return runPyIceberg(script, [table, deadLettersOf(table)]);
}

export function deadLettersOf({ name, location, ...table }) {
  return table.catalog
    ? { ...table, name: `${name}_dead_letters` }
    : { location: `${location}/_dead_letters` };
}
