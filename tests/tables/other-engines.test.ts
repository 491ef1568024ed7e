import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { formatValue, formatValueAsJson, type Value } from '@weir/columns';
import { deleteRows } from '@weir/maintenance';
import { openStore } from '@weir/store';
import { keyOfPath } from '@weir/table';
import { describe, expect, it } from 'vitest';
import { deletionVectorPath } from '../../libs/delta/src/deletion-vector.ts';
import { Lake } from '../../libs/maintenance/test/lake.ts';
import { describeWith, runPython, tempFolder } from '../support/index.ts';

const shared = fileURLToPath(new URL('../../../shared/delta-tables', import.meta.url));
const isPresent = existsSync(shared);
const expected: Record<string, { rows?: number }> = isPresent
  ? JSON.parse(readFileSync(`${shared}/expected.json`, 'utf8'))
  : { absent: { rows: 0 } };
const names = Object.keys(expected).filter((name) => expected[name]!.rows !== undefined);

function copyOf(name: string) {
  const folder = join(tempFolder(), name);
  cpSync(`${shared}/tables/${name}`, folder, { recursive: true });
  const lake = new Lake(openStore(folder));
  lake.nowMs = Date.now() + 60_000;
  return lake;
}

async function linesOf(lake: Lake, rows?: Value[][]) {
  const { fields } = await lake.snapshot();
  return (rows ?? (await lake.rows()))
    .map((row) => formatValueAsJson({ kind: 'struct', fields }, row))
    .sort();
}

/** The published rows as pyarrow reads them, in the form that `valueAt` gives. */
const PUBLISHED_ROWS = `
  import os, pyarrow as pa, pyarrow.parquet as pq
  def value(scalar):
      kind = scalar.type
      if not scalar.is_valid: return None
      if pa.types.is_struct(kind): return [value(scalar[field.name]) for field in kind]
      if pa.types.is_list(kind) or pa.types.is_map(kind): return [value(item) for item in scalar.values]
      if pa.types.is_timestamp(kind): return {"long": str(scalar.cast(pa.timestamp("us", kind.tz)).value)}
      if pa.types.is_date(kind): return scalar.value
      if pa.types.is_decimal(kind): return {"long": format(scalar.as_py(), "f").replace(".", "")}
      return scalar.as_py()
  result = {}
  for name in os.listdir(input):
      tables = [pq.ParquetFile(f"{input}/{name}/{file}", coerce_int96_timestamp_unit="us").read() for file in os.listdir(f"{input}/{name}")]
      result[name] = [{column: value(table[column][row]) for column in table.column_names} for table in tables for row in range(table.num_rows)]
`;

function revive(value): Value {
  if (Array.isArray(value)) return value.map(revive);
  return value?.long === undefined ? value : BigInt(value.long);
}

describeWith(['python'], "other engines' tables", () => {
  describe.runIf(isPresent)('from ../shared', () => {
    let published: Record<string, Record<string, unknown>[]> | undefined;

    it.each(names)('%s has its rows, also after OPTIMIZE and VACUUM', async (name) => {
      published ??= await runPython(PUBLISHED_ROWS, `${shared}/rows`);
      const lake = copyOf(name);
      const lines = await linesOf(lake);
      expect(lines).toHaveLength(expected[name]!.rows!);
      const { fields } = await lake.snapshot();
      const rows = published![name]?.map((row) => fields.map((field) => revive(row[field.name])));
      // One table's partition values are times with no zone. Its rows were published from UTC-7; Weir takes UTC.
      const inUtc = (line: string) =>
        line.replace('"as_timestamp":"2021-09-08T18:', '"as_timestamp":"2021-09-08T11:');
      if (rows) expect(lines).toEqual((await linesOf(lake, rows)).map(inUtc));

      const report = await lake.optimize();
      expect(report.partitions.flatMap(({ error }) => error ?? [])).toEqual([]);
      await lake.vacuum();
      expect(await linesOf(lake)).toEqual(lines);
      expect((await lake.files()).filter((file) => file.deletionVector)).toEqual([]);
    });

    it.each(names)("%s loses just the rows that a delete names, by its writer's statistics", async (name) => {
      const lake = copyOf(name);
      const [{ fields, metadata }, rows] = [await lake.snapshot(), await lake.rows()];
      const chosen = rows.at(-1) ?? [];
      const kinds = ['integer', 'long', 'string', 'date', 'timestamp', 'timestamp_ntz'];
      const indexes = [...chosen.keys()].filter(
        (at) => chosen[at] !== null && kinds.includes(fields[at]!.type.kind),
      );
      const literal = (at) => JSON.stringify(formatValue(fields[at]!.type, chosen[at]!));
      const where = ['true', ...indexes.map((at) => `\`${fields[at]!.name}\` = ${literal(at)}`)].join(
        ' and ',
      );
      const deletion = deleteRows(lake.table, { ...lake.context, where });
      if (metadata.configuration['delta.appendOnly'] === 'true')
        return expect(deletion).rejects.toThrow('append-only');
      await deletion;
      const left = rows.filter((row) => indexes.some((at) => row[at] !== chosen[at]));
      expect(await linesOf(lake)).toEqual(await linesOf(lake, left));
    });

    it('reads the same to delta-rs after a rewrite of deletion vectors, mapped columns and old types', async () => {
      const chosen = [
        'dv-with-columnmapping',
        'dv-partitioned-with-checkpoint',
        'table-with-columnmapping-mode-name',
        'type-widening',
      ];
      const pairs: string[][] = [];
      for (const name of chosen) {
        const lake = copyOf(name);
        expect((await lake.optimize()).commits).toBeGreaterThan(0);
        await lake.vacuum();
        pairs.push([`${shared}/tables/${name}`, lake.store.location]);
      }
      const script = `result = [[sorted(map(repr, read_table(at, "duckdb" if "widening" in at else "delta-rs").to_pylist())) for at in pair] for pair in input]`;
      for (const [before, after] of await runPython<string[][][]>(script, pairs))
        expect(after).toEqual(before);
    });

    it('keeps the deletion vectors that live files need, and no others', async () => {
      const lake = copyOf('log-replay-dv-key-cases');
      const vectors = () =>
        readdirSync(lake.store.location).filter((name) => name.startsWith('deletion_vector'));
      expect(vectors()).toHaveLength(3);
      await lake.vacuum();
      expect(vectors()).toHaveLength(1);
      expect(await lake.rows()).toHaveLength(47);
    });

    it('refuses a damaged deletion vector rather than bring rows back', async () => {
      const lake = copyOf('log-replay-dv-key-cases');
      const vector = (await lake.files())[0]!.deletionVector!;
      const path = join(lake.store.location, keyOfPath(lake.store, deletionVectorPath(vector)!));
      const at = vector.offset! + vector.sizeInBytes + 2;
      writeFileSync(path, readFileSync(path).fill(3, at, at + 1));
      await expect(lake.rows()).rejects.toThrow('checksum');
    });
  });
});
