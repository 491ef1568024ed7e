/** A rebuild moves records only to where its settings put them, and only those that it may touch. */
import type { ProducedRecord } from '../world/producer.ts';
import { isRecordedAs } from './entries.ts';
import type { Model, Rule } from './model.ts';
import { placeOf } from './records.ts';
import type { ObservedCommit, StoredRecord } from './table-model.ts';
import { Violation } from './violation.ts';

export const REBUILD = 'REBUILD';
const CORRECTIONS = 'weir:corrections';

interface Manifest {
  readonly removed: readonly { readonly partition: number; readonly spans: readonly [string, string][] }[];
  readonly added: readonly { readonly copy: string }[];
}

/** Reads the dead letters that a rebuild stages, so that its commit can be judged at once. */
export function stagedLetterReader({ main, world }: Model): Rule {
  return {
    async afterChange({ key }) {
      if (/^_weir\/corrections\/.*\.parquet$/.test(key) && world.bucket.objects.has(key))
        await main.readFile(key, key);
    },
  };
}

/** Checks the commit, and returns the dead letters that are owed after it. Each is `partition@offset`. */
export function afterRebuild(model: Model, commit: ObservedCommit, earlier: readonly string[]): string[] {
  const owed = commit.txns.has(CORRECTIONS) ? corrected(model, commit, earlier) : [...earlier];
  const { table, writer, before, after } = commit;
  const { world } = model;
  // A keyed table's rows have a rule of their own, as have records that share an offset.
  if (writer.config.write.mode !== 'append' || model.reusesOffsets) return owed;
  const [rowsBefore, rowsAfter] = [table.rowsOf(before), table.rowsOf(after)];
  for (const record of world.producer.records.flat()) {
    const placesIn = (rows: readonly StoredRecord[], letters: readonly string[]): string =>
      [
        ...rows.filter(({ id }) => id === record.id).map(() => 'row'),
        ...letters.filter((name) => name === nameOf(record)).map(() => 'dead letter'),
      ].join(' and ');
    const [was, is] = [placesIn(rowsBefore, earlier), placesIn(rowsAfter, owed)];
    const place = placeOf(record, writer.config);
    const rebuilt = place === 'row' || place === 'dead letter' ? place : '';
    const mayMove = mayTouch(commit, record) && (was !== '' || commit.parameters.addMissing === 'true');
    const isInKafka =
      !record.isCompacted && record.offset >= world.producer.log(record.partition).offset('earliest');
    const mustMove = mayMove && was !== '' && isInKafka && !isRecordedAs('skip', before, record);
    if (was !== is) world.count(`rebuild: ${was || 'missing'} to ${is || 'skipped'}`);
    if ((is === was && !mustMove) || (is === rebuilt && mayMove)) continue;
    const message = `version ${after.version} rebuilds ${nameOf(record)} from [${was}] to [${is}]`;
    throw new Violation('exactly once', message);
  }
  return owed;
}

function mayTouch({ parameters, notes, before }: ObservedCommit, record: ProducedRecord): boolean {
  const { partition, offset, producedMs, state } = record;
  const [, first, last] = new RegExp(`-${partition} (\\d+)-(\\d+)`).exec(notes.offsets!) ?? [];
  const timeMs = Math.floor(producedMs);
  return (
    state === 'committed' &&
    Number(first) <= offset &&
    offset <= Number(last) &&
    Date.parse(parameters.from!) <= timeMs &&
    timeMs < Date.parse(parameters.to!) &&
    !isRecordedAs('repeat', before, record)
  );
}

function corrected({ world }: Model, { table, txns }: ObservedCommit, earlier: readonly string[]): string[] {
  const prefix = `_weir/corrections/${txns.get(CORRECTIONS)}/${txns.get(`${CORRECTIONS}-file`)!.toString(16)}-`;
  const bytes = world.bucket.objects.get(`${prefix}manifest.json`);
  if (!bytes) throw new Violation('nothing needed is deleted', `${prefix}manifest.json is not there`);
  const { removed, added } = JSON.parse(Buffer.from(bytes).toString()) as Manifest;
  const isRemoved = (name: string): boolean => {
    const [partition, offset] = name.split('@').map(Number) as [number, number];
    const spans = removed.find((each) => each.partition === partition)?.spans ?? [];
    return spans.some(([first, last]) => Number(first) <= offset && offset <= Number(last));
  };
  return [
    ...earlier.filter((name) => !isRemoved(name)),
    ...added.flatMap(({ copy }) => table.recordsIn(prefix + copy).map(nameOf)),
  ];
}

function nameOf({ partition, offset }: Pick<StoredRecord, 'partition' | 'offset'>): string {
  return `${partition}@${offset}`;
}
