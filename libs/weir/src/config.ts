import { loadConfig as readConfig, parseConfig as readText, type WeirConfig } from '@weir/config';

/** Reads a config file, with `${NAME}` taken from the environment. One error lists every mistake. */
export async function loadConfig(path: string = 'weir.yaml'): Promise<WeirConfig> {
  return readConfig(path, process.env);
}

/** The same for YAML text, or an object of that shape. Relative paths start in the working folder. */
export function parseConfig(source: string | object): WeirConfig {
  const text = typeof source === 'string' ? source : JSON.stringify(source, undefined, 1);
  return readText(text, { path: 'config', env: process.env });
}
