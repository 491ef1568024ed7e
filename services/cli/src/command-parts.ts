import { DEFAULT_LISTEN, type PipelineFlags } from '@weir/weir';
import type { Command } from 'commander';
import type { Shell } from './shell.ts';

/** Adds a command for which `--brokers`, `--topic` and `--table` can stand in for the config file. */
export function pipelineCommand(parent: Command, shell: Shell, name: string): Command {
  return parent
    .command(name)
    .option('--brokers <host:port,...>', 'with --topic and --table, stands in for a config file')
    .option('--topic <name>', "the pipeline's topic")
    .option('--table <location>', "the pipeline's table: s3://bucket/folder or a path")
    .hook('preAction', (command) => {
      const { brokers, topic, table } = command.opts<PipelineFlags>();
      if ((brokers ?? topic ?? table) !== undefined) shell.pipelineFlags = { brokers, topic, table };
    });
}

/** The flag and its help, for a service's command. */
export function listenOption(service: keyof typeof DEFAULT_LISTEN): [flags: string, description: string] {
  const description = 'where to serve the status page, probes and metrics, or off';
  return ['--listen <host:port>', `${description} (default: $WEIR_LISTEN, or ${DEFAULT_LISTEN[service]})`];
}

/** For `command.addHelpText('after', ...)`. */
export function examples(...commandLines: string[]): string {
  return `\nExamples:\n${commandLines.map((line) => `  ${line}`).join('\n')}`;
}
