/** The demo's pipeline, fed from files, for a machine that has only Node. */
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { BAD_EVERY, DAYS, shopEvents } from './events.ts';
import { count, say, show, step } from './narration.ts';
import { TABLE, TABLE_SETTINGS } from './scene.ts';

const FILES = ['events-1.jsonl', 'events-2.jsonl'] as const;
const EVENTS_PER_FILE = 10_000;
const CONFIG = `pipelines:
  - name: shop
${TABLE_SETTINGS}
    onBadRecord: dead-letter
`;

const SCRIPT: readonly (readonly [title: string, ...args: string[]])[] = [
  ['Load the first file, as one commit', 'load', FILES[0]],
  ['Load both: the table knows the first by its content, and takes only the second', 'load', ...FILES],
  ['Merge the small files', 'table', 'optimize', TABLE],
  ['Look at the table', 'table', 'show', TABLE],
  ['Look at a few rows', 'table', 'head', TABLE],
];

export async function demoWithoutKafka(folder: string): Promise<number> {
  step('Run the pipeline from generated files instead, with this weir.yaml');
  await writeFile(join(folder, 'weir.yaml'), CONFIG);
  for (const [index, name] of FILES.entries()) {
    const events = shopEvents(index * EVENTS_PER_FILE + 1, EVENTS_PER_FILE);
    await writeFile(join(folder, name), events.map(({ value }) => `${value}\n`).join(''));
  }
  say(CONFIG);
  say(`\nEach file has ${count(EVENTS_PER_FILE)} events from ${DAYS} past days.`);
  say(`One in ${count(BAD_EVERY)} has the amount "a lot", and belongs in the dead-letter table.`);
  for (const [title, ...args] of SCRIPT) {
    step(title);
    const code = await show(folder, ...args);
    if (code !== 0) return code;
  }
  return 0;
}
