import { join } from 'node:path';
import { expect } from 'vitest';
import { createTopic, produce, runWeir, tempFolder, uniqueName, writeConfig } from '../support/index.ts';

/** A new topic that holds these values, and a pipeline from it to a local table. */
export async function pipelineOf(values, settings = {}) {
  const topic = await createTopic();
  const send = (more) =>
    produce(
      topic,
      more.map((value) => ({ value })),
    );
  await send(values);
  const table = { location: join(tempFolder(), 'table'), ...settings.table };
  const config = {
    name: uniqueName(),
    ...settings,
    source: { topic: topic.name, ...settings.source },
    table,
  };
  return { topic, send, config, location: table.location };
}

export const configOf = (...pipelines) => writeConfig({ pipelines: pipelines.map(({ config }) => config) });

/** Runs a command to its end. Whatever happens, it must not show a stack. */
export async function weir(args, exitCode = 0, options = {}) {
  const exit = await runWeir(args, options);
  expect(exit.stderr).not.toMatch(/\bat .*\.js:\d+|bug in Weir/);
  expect(exit.code, exit.stdout + exit.stderr).toBe(exitCode);
  return exit;
}

export const catchUp = (pipelines, exitCode = 0, options = {}) =>
  weir(['ingest', '--until-caught-up', '-c', configOf(...pipelines)], exitCode, options);

export const logLines = (stderr) =>
  stderr
    .split('\n')
    .filter((line) => line.startsWith('{'))
    .map((line) => JSON.parse(line));
