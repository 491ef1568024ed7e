import { printable, writeToStandardError } from '@weir/weir';
import manifest from '../../../package.json' with { type: 'json' };
import { Command } from './command.ts';
import type { AddCommand, SharedOptions, Shell } from './shell.ts';

const SHARED_OPTIONS = [
  ['-c, --config <file>', 'the config file (default: $WEIR_CONFIG, or weir.yaml)'],
  ['-p, --pipeline <name>', 'only this pipeline; NAME/TOPIC for one table of many'],
  ['--json', 'print the result as JSON'],
] as const;

const EXIT_CODES = `
Exit codes:
  0  done
  1  failed, or found a fault
  2  bad usage or config
  3  stopped for an operator's decision`;

export function createProgram(commands: readonly AddCommand[], shell: Shell): Command {
  const program = new Command('weir')
    .description(manifest.description)
    .version(manifest.version)
    .examples(
      'weir ingest --brokers localhost:9092 --topic clicks --table ./lake/clicks',
      'weir ingest -c weir.yaml --until-caught-up',
      'weir verify -p clicks',
      'weir table head ./lake/clicks',
    )
    .addHelpText('after', EXIT_CODES)
    .hook('preAction', (_program, command) => {
      shell.options = sharedOptionsOf(command);
    });
  for (const addCommand of commands) addCommand(program, shell);
  applyConventions(program, 'weir');
  return program;
}

/** Each level has its own copy of the shared options, which leaves a name like `--version` free below the top. */
function applyConventions(command: Command['commands'][number], fullName: string): void {
  for (const [flags, description] of SHARED_OPTIONS) {
    if (!command.options.some((option) => flags.includes(`--${option.name()} `) || flags === option.long)) {
      command.option(flags, description);
    }
  }
  command
    .enablePositionalOptions()
    .exitOverride()
    .showHelpAfterError(`hint: See ${fullName} --help.`)
    .configureOutput({
      writeErr: (text) => writeToStandardError(text.split('\n').map(printable).join('\n')),
    });
  for (const child of command.commands) applyConventions(child, `${fullName} ${child.name()}`);
}

/** Where an option is given twice, the later wins. */
function sharedOptionsOf(command: Command['parent']): SharedOptions {
  if (!command) return {};
  const outer = sharedOptionsOf(command.parent);
  const {
    config = outer.config,
    pipeline = outer.pipeline,
    json = outer.json,
    owner = outer.owner,
  } = command.opts<SharedOptions>();
  return { config, pipeline, json, owner };
}
