// A user's program. The test type-checks and runs it in a folder where only the package is installed.
import { getEventListeners } from 'node:events';
import { writeFileSync } from 'node:fs';
import { runInNewContext } from 'node:vm';

const hostState = (): string =>
  JSON.stringify([
    process.eventNames().map((name) => [String(name), getEventListeners(process, name).length]),
    process.env,
    process.exitCode,
    runInNewContext('typeof gc'),
  ]);
const before = hostState();
const weir = await import('weir-ingest');

async function failureOf(call: Promise<unknown>): Promise<[string, string]> {
  const error = await call.then(
    () => undefined,
    (reason: unknown) => reason,
  );
  if (error instanceof weir.WeirError) return [error.kind, error.code];
  throw new Error('Expected a WeirError', { cause: error });
}

const config = await weir.loadConfig('weir.yaml');
const { signal } = new AbortController();
const nothingYet = await failureOf(weir.verify(config));
const ingested = await weir.ingest(config, { untilCaughtUp: true, signal });
const [audit, status] = await Promise.all([weir.verify(config, { signal }), weir.status(config)]);
const lag: bigint | null | undefined = status.pipelines[0]?.lag;
// @ts-expect-error The reports have real types.
status.pipelines[0]?.rows?.trim;

writeFileSync('rows.csv', 'id\n1\n2\n');
const files = weir.parseConfig({ pipelines: [{ name: 'files', table: { location: './lake' } }] });
const loaded = await weir.load(files, { files: ['rows.csv'] });
const compacted = await weir.compact(files, { once: true });

const stop = new AbortController();
let poll: NodeJS.Timeout | undefined;
const aborted = await weir.ingest(config, {
  signal: stop.signal,
  onStart: (progress) => {
    poll = setInterval(() => progress()[0]?.state === 'running' && stop.abort(), 20);
  },
});
clearInterval(poll);

console.log(
  JSON.stringify({
    nothingYet,
    ingested: [ingested.caughtUp, ingested.pipelines[0]?.rows],
    verified: audit.ok,
    lag: Number(lag),
    loaded: loaded.commit?.rows,
    compacted: compacted.tables.length,
    abortedCaughtUp: aborted.caughtUp,
    misnamed: await failureOf(weir.ingest(config, { pipeline: 'none' })),
    interrupted: [
      await failureOf(weir.verify(config, { signal: stop.signal })),
      await failureOf(weir.load(files, { files: ['rows.csv'], force: true, signal: stop.signal })),
      await failureOf(weir.wait(files, { through: '2999-01-01', signal: AbortSignal.timeout(100) })),
    ],
    signalListeners: getEventListeners(signal, 'abort').length,
    hostIsUnchanged: hostState() === before,
    left: process.getActiveResourcesInfo().filter((kind) => /TCP|Timeout|MessagePort/.test(kind)),
  }),
);
