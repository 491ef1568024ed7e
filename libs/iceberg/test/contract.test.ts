import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { openStore } from '@weir/store';
import { afterAll } from 'vitest';
import { describeTableContract } from '../../table/test/table-contract.ts';
import { IcebergTable } from '../src/iceberg-table.ts';
import { describeCatalogContract } from './catalog-contract.ts';
import { OUTSIDE, placeInMemory } from './pond.ts';

const root = mkdtempSync(join(tmpdir(), 'weir-contract-'));
afterAll(() => rmSync(root, { recursive: true }));

describeTableContract('Iceberg with no catalog', () => {
  const location = mkdtempSync(join(root, 'table-'));
  return () => new IcebergTable({ ...OUTSIDE, store: openStore(location) });
});

describeCatalogContract('a catalog in memory', () => placeInMemory());
