import { tmpdir } from 'node:os';
import { relative } from 'node:path';
import { expect, it } from 'vitest';
import { installCatalog, startCatalog } from '../iceberg/catalog.ts';
import { FILTERS, liveThroughEveryChange, SNAPSHOTS, unusualTables } from '../iceberg/every-change.ts';
import { runJudge } from '../iceberg/judge.ts';
import { runInSpark } from '../iceberg/spark.ts';
import { describeWith, uniqueName } from '../support/index.ts';

const quoted = (names) => names.map((name) => `\`${name}\``).join('.');
const sparkName = ({ location, table }) =>
  quoted(
    table ? ['rest', ...table.split('.')] : ['files', ...relative(tmpdir(), location).split('/'), '_iceberg'],
  );

async function queriesOfEverySnapshot(lake) {
  const at = { location: lake.store.location, table: lake.iceberg.table };
  const { snapshots } = await lake.metadata();
  return snapshots.flatMap((snapshot) => {
    const common = {
      ...at,
      version: Number(snapshot.summary['weir.delta-version']),
      snapshot: snapshot['snapshot-id'],
    };
    // Spark would answer these from the manifests if it took their bounds for exact.
    const aggregates = {
      ...common,
      select: 'max(ts) as latest, min(amount) as least, count(small) as smalls',
    };
    return [common, aggregates, ...FILTERS.map((where) => ({ ...common, where }))];
  });
}

describeWith(['python'], "Spark with Iceberg's runtime", () => {
  it('returns the rows of delta-rs after each kind of change, from files and from a REST catalog', async () => {
    const uri = await startCatalog(await installCatalog());
    const inCatalog = () => ({ catalog: { uri }, table: `lake.${uniqueName()}` });
    const unusual = [...(await unusualTables()), ...(await unusualTables(inCatalog))];
    const queries = [
      ...(await queriesOfEverySnapshot(await liveThroughEveryChange())),
      ...(await queriesOfEverySnapshot(await liveThroughEveryChange(inCatalog()))).filter(
        ({ where }) => !where,
      ),
      ...unusual.flatMap((table) => [table, { ...table, where: table.filters[0] }]),
    ];
    const folders = await runInSpark(
      queries.map(({ select = '*', where = 'true', snapshot, ...at }) => {
        return `select ${select} from ${sparkName(at)} ${snapshot ? `version as of ${snapshot}` : ''} where ${where}`;
      }),
      uri,
    );
    const script = `
import pyarrow.parquet
result = [
    judge(pyarrow.parquet.read_table(folder), q['location'], q.get('version'), q.get('where'), q.get('select', '*'))
    for q, folder in zip(input['queries'], input['folders'])
]`;
    const counts = await runJudge(script, { queries, folders });

    expect(counts.filter((count) => typeof count !== 'number')).toEqual([]);
    const whole = counts.filter((_, index) => !queries[index].where && !queries[index].select);
    expect(whole).toEqual([...SNAPSHOTS, ...SNAPSHOTS].map(({ rows }) => rows).concat(2, 2, 2, 2));
  });
});
