import { examples } from '../../help.ts';
import type { AddCommand } from '../../shell.ts';

export const addStatus: AddCommand = (parent, shell): void => {
  parent
    .command('status')
    .description('Show offsets, lag, complete-through, files and dead letters')
    .addHelpText('after', examples('weir status', 'weir status -p clicks --json'))
    .action(async () => (await import('./run.ts')).status(shell));
};
