import { expect, it } from 'vitest';
import { WEIR_SCRIPT } from '../../tools/stack/index.ts';
import { describeWith, tempFolder, writeConfig } from '../support/index.ts';
import { runJudge } from './judge.ts';

describeWith(['python'], 'a table that delta-rs writes', () => {
  it('is published by the compactor, through an overwrite of its schema and partitioning', async () => {
    const location = tempFolder();
    const config = writeConfig({ pipelines: [{ name: 'theirs', table: { location }, iceberg: true }] });
    const script = `
import datetime, decimal, subprocess, pyarrow
from deltalake import write_deltalake

def write(columns, **options):
    write_deltalake(input['location'], pyarrow.table(columns), **options)
    subprocess.run(input['compact'], check=True, capture_output=True)

write({
    'id': [1, 2],
    'site': ['x+y', 'p%20q'],
    'ts': [datetime.datetime(2026, 3, 1, 6, 7, 8, 9750, datetime.UTC), None],
    'amount': pyarrow.array([decimal.Decimal('899999999999999999'), None], pyarrow.decimal128(18, 0)),
    'tags': [['a'], []],
}, partition_by=['site'])
result = judge_snapshots(input['location'], ["ts > '2026-03-01T06:07:08.009500+00:00'"], newest_only=True)
write({'id': ['one', 'two', 'three']}, mode='overwrite', schema_mode='overwrite', partition_by=[])
result += judge_snapshots(input['location'], ["id = 'two'"], newest_only=True)`;
    const compact = [process.execPath, WEIR_SCRIPT, 'compact', '--once', '-c', config];
    expect(await runJudge(script, { location, compact })).toMatchObject([
      { rows: 2, filtered: [1] },
      { rows: 3, filtered: [1] },
    ]);
  });
});
