/** Passes over a batch until its columns suit it. */
import {
  type Field,
  fieldsAlong,
  formatFieldPath,
  innermostType,
  type NumberRange,
  releaseIfLarge,
  sourceNames,
} from '@weir/columns';
import { addSchemaFields, inferFields } from '@weir/formats';
import { WeirError } from '@weir/runtime';
import { withTombstone } from '../cdc/change-events.ts';
import { SourceChanged } from '../cdc/replica-stops.ts';
import { withSourceSchema } from '../cdc/source-history.ts';
import { columnOfField, growthRules } from '../plan/columns.ts';
import { assertKeyColumnsExist, kafkaKeyOf, mergeRulesOf, NO_PRIMARY_KEY } from '../plan/keys.ts';
import { named, PLAIN_KEY_FIELD, RESCUED_FIELD, type RowPlan } from '../plan/plan.ts';
import { withAllColumns, withColumns, withKafkaKey, withSourceHistory, withWrite } from '../plan/planner.ts';
import type { ForEachRecord } from '../records/record-chunk.ts';
import { BatchEncoder, type EncodedRecords } from './batch-encoder.ts';
import { GuessedColumns, RescuedFields } from './guessed-columns.ts';
import { retypedFields, type Widening, wideningsOfMisfits, widerType } from './schema-evolution.ts';

/** A new column can show that another spelling is a field of its own. What is left after these is rescued. */
const MAX_INFERENCES = 4;

/**
 * Turns a batch of records into data files and dead letters. The same records always give the same bytes.
 * Throws `SchemasNeeded` unless it is called through `withSchemas`, or no record names a registry's schema.
 */
export function encodeRecords(plan: RowPlan, records: ForEachRecord): EncodedRecords {
  const isReady = !plan.write || mergeRulesOf(plan);
  // Until the key is known, tombstones must not reach a chunk.
  const forEachRecord: ForEachRecord = isReady
    ? records
    : (visit) => records((source, record) => visit(source, withTombstone(plan, record)));
  const evolver = new SchemaEvolver(plan.fields, forEachRecord);
  return evolver.encode(isReady ? plan : withKeyColumns(plan, evolver, forEachRecord)).encoded;
}

function hasInferred(fields: readonly Field[]): boolean {
  return fields.some(({ type, decoding }) => {
    const inner = innermostType(type);
    return decoding?.isExact || (inner.kind === 'struct' && hasInferred(inner.fields));
  });
}

/** A table's first columns, and earlier ones that leave the stored rows as they are, are committed with the batch. */
function withSourceChange(plan: RowPlan, changed: SourceChanged): RowPlan {
  const { source, schema } = changed.earliest.change!;
  const { history, isLatest, effects, doubts } = withSourceSchema(plan.sourceHistory!, source, schema);
  if (isLatest || effects.length + doubts.length > 0) throw changed;
  return withSourceHistory(plan, { ...history, open: plan.sourceHistory!.open });
}

/** Changes the columns only as far as that takes no rewriting. */
class SchemaEvolver {
  /** The fields before any was inferred from the values. Those that were have the best type already. */
  private announced: readonly Field[] | undefined;
  private readonly ranges = new Map<string, NumberRange>();

  constructor(
    private readonly stored: readonly Field[],
    private readonly forEachRecord: ForEachRecord,
  ) {}

  /** Also returns the plan with the columns that the records have added. */
  encode(first: RowPlan): { encoded: EncodedRecords; plan: RowPlan } {
    let mayGuess = first.unknownFields === 'add';
    let guess: GuessedColumns | undefined;
    // Each further pass follows a new column, a wider one, or a smaller guess.
    for (let plan = first, inferences = 0; ; ) {
      const infersFields = plan.unknownFields === 'add' || hasInferred(plan.fields);
      const unknown = infersFields ? new RescuedFields(mayGuess ? plan : undefined) : undefined;
      const pass = new BatchEncoder(plan, unknown?.add);
      let encoded: EncodedRecords;
      try {
        encoded = pass.encode(this.forEachRecord);
      } catch (error) {
        if (error instanceof GuessedColumns) [guess, plan, mayGuess] = [error, error.plan, false];
        else if (error instanceof SourceChanged) plan = withSourceChange(plan, error);
        else throw error;
        continue;
      }
      if (pass.grownPlan) {
        plan = pass.grownPlan;
        continue;
      }
      const rescued = unknown?.finish();
      const { fields, misfits } = rescued
        ? inferFields(plan.fields, rescued, growthRules(plan))
        : { fields: plan.fields, misfits: [] };
      // This may be every message whole, and must not outlast the pass.
      if (rescued?.layout === 'bytes') releaseIfLarge(rescued.bytes);
      const widenings = [...encoded.widenings, ...wideningsOfMisfits(plan, misfits)];
      const doubted = [...encoded.widenings.map(({ path }) => path), ...misfits.map(({ column }) => column)];
      const corrected = guess?.corrected(fields, doubted);
      if (guess && !corrected) this.announced ??= guess.othersIn(plan.fields);
      [guess, mayGuess] = [corrected, false];
      const changed = guess?.plan ?? this.retyped(plan, widenings);
      if (changed) plan = changed;
      else if (fields !== plan.fields && inferences++ < MAX_INFERENCES) {
        this.announced ??= plan.fields;
        plan = withColumns(plan, fields);
      } else if (rescued && rescued.nullCount < rescued.length && !named(plan.fields, RESCUED_FIELD.name)) {
        plan = withColumns(plan, [RESCUED_FIELD]);
      } else {
        const ofStored = widenings.filter(({ path }) => fieldsAlong(this.stored, path));
        return { encoded: { ...encoded, rescued: misfits, widenings: ofStored }, plan };
      }
      for (const { bytes } of encoded.files) releaseIfLarge(bytes);
    }
  }

  /** A column that this batch adds is in no file yet, so it simply gets another type. */
  private retyped(plan: RowPlan, widenings: readonly Widening[]): RowPlan | undefined {
    for (const widening of widenings.filter(({ path }) => !fieldsAlong(this.stored, path))) {
      const { path } = widening;
      if ('type' in widening) return withAllColumns(plan, retypedFields(plan, path, widening.type));
      if (!fieldsAlong(this.announced ?? plan.fields, path)) continue;
      const wider = widerType(plan, widening, this.ranges.get(formatFieldPath(path)));
      if (!wider) continue;
      this.ranges.set(formatFieldPath(path), wider.range);
      return withAllColumns(plan, retypedFields(plan, path, wider.type));
    }
    return undefined;
  }
}

/**
 * For a table's first batch: finds the key and infers its columns, by a trial as an append. If the trial gives
 * no row, the plan may still lack them, and then no record can change the table.
 */
function withKeyColumns(first: RowPlan, evolver: SchemaEvolver, forEachRecord: ForEachRecord): RowPlan {
  const trial = evolver.encode(first);
  const hasRows = trial.encoded.counts.rows > 0;
  let { plan } = trial;
  if (!plan.write!.key) {
    const key = kafkaKeyOf(plan, forEachRecord);
    if (!key && !hasRows) return plan;
    if (!key) {
      const message = `${plan.write!.origin}: write.key is not set, and the records have no Kafka key`;
      throw new WeirError('usage', 'no_key', message, {
        hint: plan.encodings.areChangeEvents
          ? NO_PRIMARY_KEY
          : 'Name the columns that identify a row in write.key.',
      });
    }
    const lacking = key.fields.filter((field) => !columnOfField(plan.fields, sourceNames(field)[0]!));
    plan = withColumns(plan, addSchemaFields(plan.fields, lacking, growthRules(plan)));
    const names = key.names.map((name) => columnOfField(plan.fields, name)?.name ?? name);
    plan = withKafkaKey(lacking.includes(PLAIN_KEY_FIELD) ? withColumns(plan, lacking) : plan, names);
  }
  if (hasRows || plan.unknownFields !== 'add') assertKeyColumnsExist(plan);
  // Tombstones need no order.
  return mergeRulesOf(plan) ? plan : withWrite(plan, { ...plan.write!, orderBy: [] });
}
