/** The real shell around commands that exercise it. */
import { once } from 'node:events';
import { WeirError } from '@weir/runtime';
import { run } from '../src/run.ts';

await run([
  (parent, shell) => {
    // Stands for a socket that a library leaves open.
    setInterval(() => {}, 1000);
    parent
      .command('group')
      .command('options')
      .option('--version <n>')
      .action(({ version }) =>
        shell.report({ ...shell.options, version, big: 2n ** 63n }, () => 'a\n\u001bb'),
      );
    parent
      .command('config')
      .action(async () => shell.print((await shell.optionalConfig())?.origin ?? 'none'));
    parent.command('fail <kind>').action((kind) => {
      if (kind === 'bug') throw new TypeError('oops');
      throw new WeirError(kind, 'sample', 'it broke', { hint: 'mend it' });
    });
    parent.command('flood').action(async () => {
      await once(process.stdin.resume(), 'end');
      for (let line = 0; line < 3; line++) {
        shell.logger.info('line');
        shell.print('x'.repeat(999_999));
      }
      shell.exitCode = 3;
    });
    parent.command('serve <manner>').action(async (manner) => {
      const signal = shell.stopSignal();
      shell.print('ready');
      await once(signal, 'abort');
      if (manner === 'stuck') await new Promise(() => {});
    });
  },
]);
