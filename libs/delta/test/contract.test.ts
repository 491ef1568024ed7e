import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { silentLogger, systemClock, systemRandom } from '@weir/runtime';
import { openStore } from '@weir/store';
import { afterAll } from 'vitest';
import { describeTableContract } from '../../table/test/table-contract.ts';
import { DeltaTable } from '../src/delta-table.ts';

const root = mkdtempSync(join(tmpdir(), 'weir-contract-'));
afterAll(() => rmSync(root, { recursive: true }));

describeTableContract('Delta', () => {
  const location = mkdtempSync(join(root, 'table-'));
  const outside = { clock: systemClock, random: systemRandom, logger: silentLogger };
  return () =>
    new DeltaTable({
      ...outside,
      store: openStore(location),
      retry: { retries: 10, minWaitMs: 1, maxWaitMs: 5 },
    });
});
