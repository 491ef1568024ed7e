import { describe, expect, it } from 'vitest';
import { checkImports } from './import-rules.ts';

const check = (project, specifier) =>
  checkImports(`${project}/src/a.ts`, `import { a } from '${specifier}';`);

describe('import rules', () => {
  it.each([
    ['libs/delta', '@weir/store'],
    ['libs/delta', './log/replay.ts'],
    ['libs/opener', '@weir/delta'],
    ['libs/mirror', '@weir/delta'],
    ['libs/kafka', 'kafkajs'],
    ['services/cli', '@weir/weir'],
    ['libs/weir', '@weir/compactor'],
    ['services/ingester', '@weir/kafka'],
    ['libs/runtime', 'node:fs'],
  ])('let %s import %s', (project, specifier) => {
    expect(check(project, specifier)).toEqual([]);
  });

  it.each([
    ['libs/store', '@weir/delta', 'libs/delta is above libs/store'],
    ['libs/delta', '../../store/src/s3.ts', 'a relative import'],
    ['libs/delta', '../test/fixture.ts', 'a relative import'],
    ['libs/delta', '@weir/store/src/s3.ts', 'only the index'],
    ['libs/delta', '@weir/delta', 'its own files'],
    ['libs/delta', '@weir/utils', 'no such project'],
    ['libs/sink', 'kafkajs', 'only libs/kafka'],
    ['services/cli', 'kafkajs/src/protocol', 'only libs/kafka'],
    ['services/ingester', '@weir/compactor', 'only libs/weir'],
    ['services/compactor', '@weir/kafka', 'nothing of Kafka'],
    ['libs/delta', '@weir/kafka', 'nothing of Kafka'],
    ['libs/sink', '@weir/delta', 'through @weir/table'],
    ['libs/weir', '@weir/delta', 'through @weir/table'],
    ['services/cli', '@weir/runtime', 'only the public API'],
    ['libs/new', 'node:fs', 'add libs/new to LAYERS'],
  ])('stop %s importing %s', (project, specifier, reason) => {
    expect(check(project, specifier)).toEqual([expect.stringContaining(reason)]);
  });

  it.each([
    "import type {\n  A,\n  B as C,\n} from '@weir/delta';",
    "export * from '@weir/delta';",
    "import '@weir/delta';",
    "const delta = await import('@weir/delta');",
    "const client = require('kafkajs');",
  ])('see %j, on its line', (statement) => {
    const source = `// import('@weir/delta')\n\n${statement}`;
    expect(checkImports('libs/store/src/a.ts', source)).toEqual([expect.stringContaining('a.ts:3: imports')]);
  });
});
