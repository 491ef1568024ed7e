/** The I/O that shaping records cannot do for itself: looking up their schemas. */
import { isDeepStrictEqual } from 'node:util';
import type { RowFault } from '@weir/columns';
import type { PipelineConfig } from '@weir/config';
import { parseSchemaKey, type SchemaKey, type SchemaText } from '@weir/formats';
import { type RowPlan, SchemasNeeded } from '@weir/rows';
import { WeirError } from '@weir/runtime';
import type { Environment } from '../environment.ts';

/** A `PipelineTable` is one. Schemas are remembered for as long as its `config` lives. */
export interface SchemaAccess {
  readonly config: PipelineConfig;
  readonly env: Environment;
  retry<T>(request: () => Promise<T>): Promise<T>;
}

/** They all go to a worker with every batch. */
const MAX_REMEMBERED_SCHEMAS = 256;
const MAX_REMEMBERED_KEYS = 4096;
/** Garbage makes up ids, and each costs a request. */
const MAX_NOT_FOUND_PER_BATCH = 100;

/** Only schemas that were found: an id that is unknown now may be registered a moment later. */
const remembered = new WeakMap<PipelineConfig, Map<SchemaKey, SchemaText>>();

/**
 * Runs `shape` with the schemas known so far, and again whenever it meets others. A registry that does not
 * answer is retried or throws, so it never makes a dead letter.
 */
export async function withSchemas<T>(
  access: SchemaAccess,
  plan: RowPlan,
  shape: (plan: RowPlan) => T | Promise<T>,
): Promise<T> {
  const { config, env } = access;
  const registryConfig = config.source?.registry;
  if (!registryConfig) return shape(plan);
  const known = remembered.get(config) ?? new Map<SchemaKey, SchemaText>();
  remembered.set(config, known);
  const answers = new Map<SchemaKey, SchemaText | RowFault>(known);
  // Each turn answers at least one more of the batch's ids.
  for (let notFound = 0; ; ) {
    const areFinal = notFound >= MAX_NOT_FOUND_PER_BATCH;
    let needed: SchemasNeeded;
    try {
      return await shape({ ...plan, schemas: { answers, areFinal } });
    } catch (error) {
      if (!(error instanceof SchemasNeeded)) throw error;
      needed = error;
    }
    const registry = env.openRegistry?.(registryConfig);
    if (!registry) throw new WeirError('usage', 'no_registry', 'This command cannot read a schema registry');
    for (const key of likeliestFirst(needed.ids)) {
      if (notFound >= MAX_NOT_FOUND_PER_BATCH) break;
      const { id, subject } = parseSchemaKey(key);
      const isPossible = typeof id === 'string' || id >= 0;
      const schema =
        known.get(key) ?? (isPossible ? await access.retry(() => registry.schema(id, subject)) : undefined);
      if (schema) {
        answers.set(key, remember(known, key, schema));
        continue;
      }
      answers.set(key, { code: 'unknown_schema', message: `The registry has no schema ${id}` });
      if (isPossible) notFound++;
    }
  }
}

/** Topics that share a schema share one copy of it, which is returned. */
function remember(known: Map<SchemaKey, SchemaText>, key: SchemaKey, schema: SchemaText): SchemaText {
  const shared = [...new Set(known.values())].find((each) => isDeepStrictEqual(each, schema)) ?? schema;
  known.set(key, shared);
  while (known.size > MAX_REMEMBERED_KEYS || new Set(known.values()).size > MAX_REMEMBERED_SCHEMAS)
    known.delete(known.keys().next().value!);
  return shared;
}

/** A real id is shared by many records, and is small. */
function likeliestFirst(counts: ReadonlyMap<SchemaKey, number>): SchemaKey[] {
  const size = (key: SchemaKey): number => Number(parseSchemaKey(key).id) >>> 0;
  return [...counts]
    .sort(([a, countOfA], [b, countOfB]) => countOfB - countOfA || size(a) - size(b))
    .map(([key]) => key);
}
