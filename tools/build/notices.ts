import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';

/** The licence and notice files of every package that has code in the bundle, as their terms require. */
export function licenceNotices(root: string, inputs: readonly string[]): string {
  const folders = new Set(inputs.flatMap((input) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(input) ?? []));
  const sections = [...folders].sort().map((relative) => {
    const folder = resolve(root, relative);
    const { name, version, license, author } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
    const texts = readdirSync(folder)
      .filter((file) => /^(licen[cs]e|notice|copying)/i.test(file))
      .map((file) => readFileSync(join(folder, file), 'utf8').trim());
    if (texts.length === 0) texts.push(standardText(name, license, author?.name ?? author));
    return [`===== ${name} ${version} (${license}) =====`, ...texts].join('\n\n');
  });
  return `The files in this folder include code from these packages.\n\n${sections.join('\n\n')}\n`;
}

/** For a package without a licence file. These licences are the same for all, but for the name of the holder. */
function standardText(name: string, license: string, author: string | undefined): string {
  if (license === 'Apache-2.0') return "The text of this licence is in Weir's own LICENSE file.";
  if (license === 'MIT' && author)
    return `Copyright (c) ${author}. The permission notice is that of the other MIT packages in this file.`;
  throw new Error(`${name} has no licence file to ship, so it cannot be bundled`);
}
