import { examples } from '../../help.ts';
import type { AddCommand } from '../../shell.ts';

export const addCheck: AddCommand = (parent, shell): void => {
  parent
    .command('check')
    .description('Try the config, Kafka, the registry and the store, and preview rows; changes no table')
    .addHelpText('after', examples('weir check', 'weir check -c prod.yaml -p clicks'))
    .action(async () => (await import('./run.ts')).check(shell));
};
