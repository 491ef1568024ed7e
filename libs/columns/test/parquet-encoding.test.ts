import { columnFromValues, encodeParquet } from '@weir/columns';
import { RecordBatchStreamWriter } from 'apache-arrow';
import { expect, it, onTestFinished, vi } from 'vitest';

it('gives the same bytes for ever, without keeping a note of every file', () => {
  const write = vi.spyOn(RecordBatchStreamWriter.prototype, 'write');
  onTestFinished(() => write.mockRestore());
  const type = { kind: 'integer' };
  const rows = {
    fields: [{ name: 'n', type, nullable: true }],
    columns: [columnFromValues(type, [1])],
    length: 1,
  };
  const files = Array.from({ length: 1100 }, () =>
    Buffer.from(encodeParquet(rows, 'snappy')).toString('hex'),
  );
  expect(new Set(files).size).toBe(1);
  expect(write.mock.contexts.at(-1)._recordBatchBlocks.length).toBeLessThan(files.length);
});
