import { DEFAULT_LISTEN, type PipelineFlags } from '@weir/weir';
import { Command as Commander } from 'commander';
import type { Shell } from './shell.ts';

/** Commander's command, with the parts that several of Weir's share. */
export class Command extends Commander {
  override createCommand(name?: string): Command {
    return new Command(name);
  }

  examples(...commandLines: string[]): this {
    return this.addHelpText('after', `\nExamples:\n${commandLines.map((line) => `  ${line}`).join('\n')}`);
  }

  /** Adds a command for which `--brokers`, `--topic` and `--table` can stand in for the config file. */
  pipelineCommand(name: string, shell: Shell): Command {
    return this.command(name)
      .option('--brokers <host:port,...>', 'with --topic and --table, stands in for a config file')
      .option('--topic <name>', "the pipeline's topic")
      .option('--table <location>', "the pipeline's table: s3://bucket/folder or a path")
      .option('--format <name>', "with those three, the table's format: delta or iceberg (default: delta)")
      .hook('preAction', (command) => {
        const { brokers, topic, table, format } = command.opts<PipelineFlags>();
        if ((brokers ?? topic ?? table ?? format) !== undefined)
          shell.pipelineFlags = { brokers, topic, table, format };
      });
  }

  serviceOptions(service: keyof typeof DEFAULT_LISTEN): this {
    const description = 'where to serve the status page, probes and metrics, or off';
    return this.option(
      '--listen <host:port>',
      `${description} (default: $WEIR_LISTEN, or ${DEFAULT_LISTEN[service]})`,
    ).option('--watch-config', 'reload the config when its file changes, as SIGHUP does');
  }
}

/** For an option that may be repeated. */
export function collect(text: string, earlier: readonly string[] = []): string[] {
  return [...earlier, text];
}
