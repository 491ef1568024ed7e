import { startWeir } from './scene.ts';

let steps = 0;
export const step = (title: string): void => console.log(`\n${++steps}. ${title}`);
export const say = (text: string): void => console.log(text.trimEnd().replace(/^(?=.)/gm, '   '));
export const count = (value: number): string => value.toLocaleString('en-US');

/** Runs a weir command, shows it with its output, and returns its exit code. */
export async function show(folder: string, ...args: string[]): Promise<number> {
  say(`$ weir ${args.join(' ')}`);
  const { code, stdout, stderr } = await startWeir(folder, args).exited;
  say(code === 0 ? stdout : stdout + stderr);
  return code ?? 1;
}
