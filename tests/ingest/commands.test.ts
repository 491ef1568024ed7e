import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { WEIR_SCRIPT } from '../../tools/stack/paths.ts';
import {
  createTopic,
  describeWith,
  kafkaBrokers,
  produce,
  readTable,
  runPython,
  startWeir,
  tempFolder,
  uniqueName,
} from '../support/index.ts';
import { catchUp, configOf, pipelineOf, weir } from './pipelines.ts';

const ON_A_TERMINAL = `
  import contextlib, os, pty
  pid, terminal = pty.fork()
  if pid == 0:
      os.execve(input[0], input, {"TERM": "xterm", "WEIR_LISTEN": "off"})
  shown = b""
  while b"1 rows (" not in shown:
      shown += os.read(terminal, 4096)
  os.write(terminal, b"\\x03")
  with contextlib.suppress(OSError):
      while os.read(terminal, 4096):
          pass
  result = {"shown": shown.decode(errors="replace"), "status": os.waitpid(pid, 0)[1]}`;

describeWith(['kafka', 'python'], 'weir', () => {
  it('ingests, verifies and reports with the smallest config', async () => {
    const topic = await createTopic({ partitions: 2 });
    await produce(topic, [
      { value: { id: 1, page: '/' } },
      { value: { id: 2 } },
      { value: 'oops' },
      { value: null },
    ]);
    const cwd = tempFolder();
    const pipeline = `name: ${uniqueName()}\n    source:\n      topic: ${topic.name}\n    table:\n      location: ./lake/clicks`;
    writeFileSync(
      join(cwd, 'weir.yaml'),
      `kafka:\n  brokers: ${kafkaBrokers()}\npipelines:\n  - ${pipeline}\n`,
    );

    const { stdout } = await weir(['ingest', '--until-caught-up'], 0, { cwd });
    expect(stdout).toMatch(/caught up.* 2 rows, 1 dead letters?, 1 skipped/);
    expect(
      await readTable(join(cwd, 'lake/clicks'), 'delta-rs', 'select id, page from t order by id'),
    ).toEqual([
      { id: 1, page: '/' },
      { id: 2, page: null },
    ]);
    await produce(topic, [{ value: { id: 3 } }]);
    const [status] = JSON.parse((await weir(['status', '--json'], 0, { cwd })).stdout).pipelines;
    expect(status).toMatchObject({ rows: 2, deadLetters: 1, lag: 1, completeThrough: expect.any(String) });

    await topic.deleteRecords(0, 3);
    await topic.deleteRecords(1, 2);
    expect((await weir(['verify'], 3, { cwd })).stdout).toMatch(/nothing could be checked[\s\S]*2 expired/);
  });

  it('runs on flags alone, with progress on a terminal, until Ctrl-C', async () => {
    const { topic, location } = await pipelineOf([{ id: 1 }]);
    const flags = ['--brokers', kafkaBrokers(), '--topic', topic.name, '--table', location];
    const { shown, status } = await runPython(ON_A_TERMINAL, [
      process.execPath,
      WEIR_SCRIPT,
      'ingest',
      ...flags,
    ]);
    expect(shown).toMatch(/0 rows .* \| 0 dead letters \| 1 behind/);
    expect(shown).not.toContain('{"');
    expect(status).toBe(0);
  });

  it('commits what it holds on SIGTERM, and exits 0', async () => {
    const pipeline = await pipelineOf([{ id: 1 }, { id: 2 }, { id: 3 }], {
      flush: { interval: '1h', maxRecords: 2 },
    });
    const service = startWeir(['ingest', '-c', configOf(pipeline)]);
    // The three came in one batch, so once two are committed the third is in memory.
    await service.waitForLine('Committed');
    expect(await service.stop('SIGTERM')).toMatchObject({ code: 0 });
    expect(await pipeline.topic.groupOffsets(`weir-${pipeline.config.name}`)).toEqual([3]);
    expect(await readTable(pipeline.location, 'delta-rs', 'select count(*) n from t')).toEqual([{ n: 3 }]);
  });

  it('fails to verify a table from which delta-rs removed one row and to which it added another again', async () => {
    const pipeline = await pipelineOf([0, 1, 2, 3].map((id) => ({ id })));
    await catchUp([pipeline]);
    await runPython(
      `import deltalake
deltalake.DeltaTable(input).delete("id = 1")
deltalake.write_deltalake(input, read_table(input, sql="select * from t where id = 3"), mode="append")`,
      pipeline.location,
    );
    const { stdout } = await weir(['verify', '-c', configOf(pipeline)], 1);
    expect(stdout).toContain(`1 missing: ${pipeline.topic.name}-0 offset 1`);
    expect(stdout).toContain(`1 repeated: ${pipeline.topic.name}-0 offset 3`);
  });

  it('ingests, verifies and reports a table for each topic of a pattern', async () => {
    const prefix = uniqueName();
    for (const suffix of ['a', 'b', 'debug'])
      await produce(await createTopic({ name: `${prefix}.${suffix}` }), [{ value: { suffix } }]);
    const source = { pattern: `${prefix}\\..*`, exclude: '.*debug' };
    const config = configOf({
      config: { name: prefix, source, table: { location: join(tempFolder(), '{topic}') } },
    });
    await weir(['ingest', '--until-caught-up', '-c', config]);
    const report = async (...args) =>
      JSON.parse((await weir([...args, '--json', '-c', config])).stdout).pipelines;
    const [a, b] = ['a', 'b'].map((suffix) => ({ pipeline: `${prefix}/${prefix}.${suffix}`, rows: 1 }));
    expect(await report('verify')).toMatchObject([a, b]);
    expect(await report('status', '-p', b.pipeline)).toMatchObject([{ ...b, lag: 0 }]);
  });

  it('explains mistakes that only show once it runs', async () => {
    const file = join(tempFolder(), 'file');
    writeFileSync(file, '');
    const underAFile = await pipelineOf([{ id: 1 }], { table: { location: join(file, 'table') } });
    expect((await catchUp([underAFile], 1)).stderr).toContain(file);
    const badFilter = await pipelineOf([], { filter: 'nosuch(id) = 1' });
    expect((await catchUp([badFilter], 2)).stderr).toContain('nosuch');
  });
});
