/** For `command.addHelpText('after', ...)`. */
export function examples(...commandLines: string[]): string {
  return `\nExamples:\n${commandLines.map((line) => `  ${line}`).join('\n')}`;
}
