/** Ingesters append to one table while they are killed in turn. Another engine then counts every row. */
import { expect } from 'vitest';
import { CLAIM_TABLE, startDynalite, startRclone, startValkey } from '../../tools/stack/index.ts';
import {
  createTopic,
  produce,
  runPython,
  s3Endpoint,
  s3Location,
  startWeir,
  tempFolder,
  uniqueName,
  writeConfig,
} from '../support/index.ts';
import { urlOf } from './servers.ts';

const BURST = 20;
const isBad = (id) => id % 50 === 7;

/** delta-rs refuses rclone's replies to ranged reads, so it judges the folder that rclone serves. */
async function onRclone(logStore) {
  const folder = tempFolder();
  const s3 = { endpoint: await urlOf(startRclone(folder)) };
  return { storage: { s3, logStore }, judgedAt: (location) => location.replace('s3:/', `${folder}/data`) };
}

export const SITES = {
  MinIO: async () => ({ storage: { s3: { endpoint: s3Endpoint() } }, judgedAt: (location) => location }),
  'rclone with dynalite': async () =>
    onRclone({ type: 'dynamodb', table: CLAIM_TABLE, endpoint: await urlOf(startDynalite()) }),
  'rclone with Valkey': async () => onRclone({ type: 'redis', url: await urlOf(startValkey(tempFolder())) }),
};

/** Each has a topic and a pipeline of its own, so that all of them compete for every version. */
async function writerOf(storage, place) {
  const topic = await createTopic();
  const pipeline = {
    name: uniqueName(),
    source: { topic: topic.name, startFrom: 'earliest' },
    table: { ...place, columns: { id: 'long' } },
    flush: { interval: '100ms' },
  };
  const config = writeConfig({ kafka: { sessionTimeout: '3s' }, storage, pipelines: [pipeline] });
  const start = () => startWeir(['ingest', '-c', config]);
  return { topic, config, start, group: `weir-${pipeline.name}`, process: start(), produced: 0 };
}

function readDeltaIds(location) {
  return runPython(
    `
    from deltalake import DeltaTable
    main, letters = input, input + "/_dead_letters"
    column = lambda location, name: read_table(location, sql=f"select {name} from t")[name].to_pylist()
    tables = [DeltaTable(each, storage_options=storage_options(each)) for each in (main, letters)]
    result = {
        "rows": sorted(column(main, "id")),
        "dead": sorted(map(int, column(letters, "key"))),
        "version": tables[0].version(),
        "logStores": [each.metadata().configuration.get("weir.logStore") for each in tables],
    }`,
    location,
  );
}

export async function appendUnderKills({ storage, judgedAt, table, readIds }, { writers: count, kills }) {
  const location = s3Location('writers');
  const writers = await Promise.all(
    Array.from({ length: count }, () => writerOf(storage, table ?? { location })),
  );
  let produced = 0;
  const burst = async () => {
    for (const writer of writers) {
      const ids = Array.from({ length: BURST }, () => produced++);
      await produce(
        writer.topic,
        ids.map((id) => ({ key: String(id), value: isBad(id) ? '{' : { id } })),
      );
      writer.produced += BURST;
    }
  };
  const committedBy = async ({ topic, group }) => Number((await topic.groupOffsets(group))[0] ?? 0);
  const reached = (writer, offset) =>
    writer.process.waitUntil(`offset ${offset}`, async () => (await committedBy(writer)) >= offset, 300_000);

  for (let kill = 0; kill < kills; kill++) {
    // It dies with more records on their way, once it has shown that it is committing.
    const victim = writers[kill % count];
    await burst();
    await reached(victim, victim.produced);
    await burst();
    expect(await victim.process.stop('SIGKILL')).toMatchObject({ signal: 'SIGKILL' });
    victim.process = victim.start();
  }
  await burst();
  for (const writer of writers) await reached(writer, writer.produced);
  for (const exit of await Promise.all(writers.map(({ process }) => process.stop())))
    expect(exit.code, exit.stderr).toBe(0);

  const { rows, dead, version, logStores } = await (readIds?.() ?? readDeltaIds(judgedAt(location)));
  const ids = [...Array(produced).keys()];
  expect(rows).toEqual(ids.filter((id) => !isBad(id)));
  expect(dead).toEqual(ids.filter(isBad));
  if (!readIds) expect(logStores).toEqual(Array(2).fill(storage.logStore?.type ?? null));
  return { records: produced, commits: version + 1 };
}
