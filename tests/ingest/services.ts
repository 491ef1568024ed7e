/** Watching a running service by its log, and changing its files under it. */
import { mkdirSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { eventually, readTable, tempFolder, uniqueName } from '../support/index.ts';
import { logLines } from './pipelines.ts';

export const logged = (child, text) =>
  logLines(child.stderr).filter((line) => JSON.stringify(line).includes(text));
export const logs = (child, text, count = 1) => eventually(() => logged(child, text)[count - 1] ?? false);
const rowsCommitted = (child, { config }) =>
  logged(child, 'Committed')
    .filter(({ pipeline }) => pipeline === config.name)
    .reduce((sum, { rows }) => sum + rows, 0);
export const commits = (child, pipeline, rows) => eventually(() => rowsCommitted(child, pipeline) === rows);
export const idsIn = async ({ location }) =>
  (await readTable(location, 'delta-rs', 'select id from t order by id')).map(({ id }) => id);

/** A folder whose files change as a ConfigMap's do: by one swap of a link. */
export function mountedFolder() {
  const folder = tempFolder();
  let isFirst = true;
  const put = (files) => {
    const version = uniqueName('..version');
    mkdirSync(join(folder, version));
    for (const [name, text] of Object.entries(files)) {
      writeFileSync(join(folder, version, name), text);
      if (isFirst) symlinkSync(join('..data', name), join(folder, name));
    }
    symlinkSync(version, join(folder, '..next'));
    renameSync(join(folder, '..next'), join(folder, '..data'));
    isFirst = false;
  };
  return { folder, put };
}
