// Nx's project graph, from the folders and their imports. Nx's own analysis needs an API that TypeScript 7 lacks.
// A test folder is a project of its own, because tests also import from above, which would make cycles.
import { readFileSync } from 'node:fs';
import { join, posix } from 'node:path';

const IMPORT = /(?:\bfrom |\bimport\()'(@weir\/|\.)([^']+)'/g;

export const name = 'weir-projects';

/** @type {import('nx/src/project-graph/plugins').CreateNodes} */
export const createNodes = [
  '{libs,services}/*/{src/*.ts,test/**/*.test.ts}',
  (files) =>
    files.map((file) => {
      const [top, name, folder] = file.split('/');
      const project =
        folder === 'test'
          ? { root: `${top}/${name}/test`, name: `${name}-test`, targets: { test: {} } }
          : { root: `${top}/${name}`, name, projectType: top === 'libs' ? 'library' : 'application' };
      return [file, { projects: { [project.root]: project } }];
    }),
];

/** @type {import('nx/src/project-graph/plugins').CreateDependencies} */
export const createDependencies = (_, { projects, fileMap, workspaceRoot }) => {
  const files = Object.entries(fileMap.projectFileMap).flatMap(([project, owned]) =>
    owned.map(({ file }) => [file, project]),
  );
  const owners = new Map(files);
  return files
    .filter(([file]) => file.endsWith('.ts'))
    .flatMap(([sourceFile, source]) =>
      [...readFileSync(join(workspaceRoot, sourceFile), 'utf8').matchAll(IMPORT)]
        .map(([, start, rest]) =>
          start === '.' ? owners.get(posix.join(posix.dirname(sourceFile), start + rest)) : rest,
        )
        .filter((target) => target in projects && target !== source)
        .map((target) => ({ source, target, sourceFile, type: 'static' })),
    );
};
