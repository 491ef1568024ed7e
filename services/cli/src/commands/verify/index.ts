import { examples } from '../../help.ts';
import type { AddCommand } from '../../shell.ts';

export const addVerify: AddCommand = (parent, shell): void => {
  parent
    .command('verify')
    .description('Audit tables and dead letters against Kafka, offset by offset')
    .addHelpText('after', examples('weir verify', 'weir verify -p clicks --json'))
    .action(async () => (await import('./run.ts')).verify(shell));
};
