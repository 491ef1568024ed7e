import { execFileSync } from 'node:child_process';
import { formatFieldPath } from '@weir/columns';
import { countRescued, emptyLedgerChange } from '@weir/ledger';
import { expect, it } from 'vitest';
import { rescuedColumns } from '../src/alter/rescued.ts';

it.each(['price', "it's", 'a b.c', '$(echo x)', '`x`', '-n', '*'])(
  'names a command that a shell reads back, for the field %s',
  (name) => {
    const [column, location, type] = [
      formatFieldPath(['items', name]),
      "/lake/o'neil $HOME",
      'array<decimal(20,2)>',
    ];
    const change = emptyLedgerChange();
    countRescued(change, new Map(), [{ column, type, count: 1 }]);
    const [{ command }] = rescuedColumns({ txns: change.txns, fields: [] }, location);
    const words = execFileSync('sh', ['-c', `printf '%s\\n' ${command}`], { encoding: 'utf8' });
    expect(words.trimEnd().split('\n')).toEqual([
      'weir',
      'table',
      'alter',
      location,
      '--type',
      `${column}=${type}`,
    ]);
  },
);
