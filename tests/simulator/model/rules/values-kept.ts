/** In a drifting run, each row has its record's `amount` in one place, in a file that fits the table's definition. */
import { amountOf } from '../../world/producer.ts';
import type { Model, Rule } from '../model.ts';
import { AMOUNT_COLUMNS, type ObservedCommit, type TableVersion } from '../table-model.ts';
import { Violation } from '../violation.ts';

export class ValuesKept implements Rule {
  constructor(private readonly model: Model) {}

  afterCommit({ table, writer, operation, metrics, before, after }: ObservedCommit): void {
    const { world, main } = this.model;
    // A rollback leaves the schema, so it hides a column that has had a new id since. A restore brings both back.
    if (table !== main || !world.producer.drifts || after.rollback) return;
    for (const key of after.files) {
      const misfit = table.misfitOf(key);
      if (misfit) throw broken(after, `has ${key}, which ${misfit}`);
    }
    for (const { id, amounts } of table.rowsOf(after)) {
      if (amounts.join() !== String(amountOf(id!)))
        throw broken(after, `has [${amounts}] for id ${id}, which was sent with ${amountOf(id!)}`);
    }

    const isRetyped = AMOUNT_COLUMNS.some((name) => {
      const [was, is] = [before.columns.get(name), after.columns.get(name)];
      return was && is && was !== is;
    });
    if (isRetyped && operation !== 'RESTORE')
      world.count(writer.name.startsWith('alter') ? 'values: retyped by alter' : 'values: widened');
    if (Number(metrics.numMovedValues) > 0) world.count('values: moved out of _rescued');
  }
}

function broken({ version }: TableVersion, problem: string): Violation {
  return new Violation('every value is kept', `version ${version} ${problem}`);
}
