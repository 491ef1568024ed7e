import { posix } from 'node:path';

/** A project may import only those below it, which also rules out cycles. */
export const LAYERS: readonly string[] = [
  'services/cli',
  'libs/weir',
  'services/ingester',
  'services/compactor',
  'libs/operations',
  'libs/loads',
  'libs/monitoring',
  'libs/sink',
  'libs/rows',
  'libs/maintenance',
  'libs/merge',
  'libs/opener',
  'libs/catalogs',
  'libs/mirror',
  'libs/iceberg',
  'libs/delta',
  'libs/table',
  'libs/ledger',
  'libs/kafka',
  'libs/formats',
  'libs/expressions',
  'libs/parquet',
  'libs/columns',
  'libs/store',
  'libs/config',
  'libs/runtime',
];

/** Projects that stay ignorant of Kafka although it is below them. */
const WITHOUT_KAFKA = new Set([
  'services/compactor',
  'libs/maintenance',
  'libs/merge',
  'libs/mirror',
  'libs/iceberg',
  'libs/delta',
  'libs/table',
]);

/** Every other project sees tables through libs/table. */
const WITH_FORMATS = new Set(['libs/opener', 'libs/catalogs', 'libs/mirror']);

const COMMENT_LINE = /^[ \t]*(\/\/|\/\*|\*).*$/gm;
const STATEMENT = /^(?:import|export)\b[\w\s{},*$]*?\bfrom\s*['"]([^'"]+)|^import\s*['"]([^'"]+)/gm;
const CALL = /\b(?:import|require)\(\s*['"]([^'"]+)/g;

/** Problems with one source file, as `path:line: reason`. The path is relative to the repository. */
export function checkImports(path: string, source: string): string[] {
  const project = projectOf(path);
  if (!LAYERS.includes(project)) return [`${path}:1: add ${project} to LAYERS in tools/lint/import-rules.ts`];
  const code = source.replace(COMMENT_LINE, '');
  return [...code.matchAll(STATEMENT), ...code.matchAll(CALL)].flatMap((match) => {
    const specifier = match[1] ?? match[2]!;
    const problem = problemWith(path, specifier);
    const line = code.slice(0, match.index).split('\n').length;
    return problem ? `${path}:${line}: imports ${specifier}, but ${problem}` : [];
  });
}

function problemWith(path: string, specifier: string): string | undefined {
  const project = projectOf(path);
  if (specifier.startsWith('.')) {
    const target = posix.join(posix.dirname(path), specifier);
    const isAllowed = target.startsWith(`${project}/src/`) || target === 'package.json';
    return isAllowed ? undefined : 'a relative import must stay in its own src folder; use @weir/<name>';
  }
  const [scope, name, ...deeper] = specifier.split('/');
  if (scope === 'kafkajs' && project !== 'libs/kafka') return 'only libs/kafka may touch kafkajs';
  if (scope !== '@weir') return undefined;
  if (deeper.length > 0) return `only the index of a project is public; use @weir/${name}`;
  const target = LAYERS.find((layer) => layer.endsWith(`/${name}`));
  if (!target) return 'there is no such project';
  if (target === project) return 'a project reaches its own files by relative paths';
  if (project === 'services/cli' && target !== 'libs/weir')
    return 'the cli may use only the public API, @weir/weir';
  if (target.startsWith('services/') && project !== 'libs/weir') return 'only libs/weir may import a service';
  if (target === 'libs/kafka' && WITHOUT_KAFKA.has(project)) return `${project} must know nothing of Kafka`;
  if (LAYERS.indexOf(target) < LAYERS.indexOf(project)) return `${target} is above ${project}`;
  if ((target === 'libs/delta' || target === 'libs/iceberg') && !WITH_FORMATS.has(project))
    return `${project} must see tables through @weir/table`;
  return undefined;
}

function projectOf(path: string): string {
  return path.split('/').slice(0, 2).join('/');
}
