/**
 * A time partition is sealed when its end plus `sealAfter` is at or before complete-through. Any other is sealed
 * by idleness. Sealing only saves work and signals schedulers, so a wrong answer loses no row.
 */
import { type Field, isSameName, type PartitionValues, type TimeZone, timeZoneNamed } from '@weir/columns';
import type { TableConfig } from '@weir/config';
import { WeirError } from '@weir/runtime';
import type { Definition, RowRule } from '@weir/table';
import { type CalendarFields, type Period, periodAround, periodNamed } from './periods.ts';
import { type ParsedTime, type TimeColumn, timeColumnOf, timeColumnOfTransform } from './time-columns.ts';

export type SealingConfig = Pick<TableConfig, 'columns' | 'timeZone' | 'timePartition' | 'sealAfterMs'>;

export interface SealFacts {
  readonly completeThroughMs: number | undefined;
  /** It has had no new data for `idleFor`. */
  readonly isIdle: boolean;
}

export class Sealing {
  private readonly zone: TimeZone;
  private readonly columns: readonly TimeColumn[];
  private readonly stated: TimeColumn | undefined;

  /** Throws if `timePartition` names anything but a partition column that can hold a time. */
  constructor(
    private readonly config: SealingConfig,
    { fields, partitionColumns, derivedPartitions = [], rowRules }: Definition,
  ) {
    this.zone = timeZoneNamed(config.timeZone);
    const isStated = (name: string): boolean => isSameName(name, config.timePartition);
    const ofFields = fields
      .filter((field) => partitionColumns.some((name) => isSameName(name, field.name)))
      .flatMap((field) => {
        const expression = expressionOf(field, config, rowRules);
        return timeColumnOf({ field, expression, isStated: isStated(field.name), zone: this.zone }) ?? [];
      });
    const transforms = derivedPartitions.flatMap((each) => timeColumnOfTransform(each, this.zone) ?? []);
    this.columns = [...ofFields, ...transforms];
    const statedTransform = derivedPartitions.find(({ source, unit }) => unit && isStated(source.name));
    this.stated = this.columns.find(({ name }) => isStated(name) || name === statedTransform?.name);
    if (config.timePartition !== undefined && !this.stated) {
      const message = `table.timePartition is ${config.timePartition}, which is not a partition column that can hold a time`;
      const names = this.columns.map(({ name }) => name).join(', ');
      throw new WeirError('usage', 'bad_time_partition', message, {
        hint: names ? `Name one of: ${names}.` : 'Remove it: the table has no such partition column.',
      });
    }
  }

  /** The columns that hold a time by their type, expression or name. Others may by their values. */
  get timeColumns(): string[] {
    const evident = this.columns.filter(({ unit }) => unit !== undefined);
    return evident.some(({ mayHoldYear }) => mayHoldYear) ? evident.map(({ name }) => name) : [];
  }

  /**
   * The complete-through that seals the partition, or undefined if its values name no time. With only some of
   * the columns given, such as the day of an hourly table, it is the time that seals all that they cover.
   */
  sealsAtMs(values: PartitionValues): number | undefined {
    const period = this.periodCoveredBy(values);
    return period && period.endMs + this.config.sealAfterMs;
  }

  /** Undefined if the values name no time. */
  periodCoveredBy(values: PartitionValues): Period | undefined {
    const read = (column: TimeColumn): ParsedTime => {
      const text = Object.entries(values).find(([name]) => isSameName(name, column.name))?.[1];
      return text ? column.read(text) : {};
    };
    const stated = this.stated && read(this.stated);
    // A stated column such as the hour of the day is a time only together with the others.
    return !stated || (stated.fields && !stated.period)
      ? this.periodOf(this.columns.map(read))
      : stated.period;
  }

  isSealed(values: PartitionValues, { completeThroughMs, isIdle }: SealFacts): boolean {
    const sealsAtMs = this.sealsAtMs(values);
    if (sealsAtMs === undefined) return isIdle;
    return completeThroughMs !== undefined && sealsAtMs <= completeThroughMs;
  }

  /** Whether moving complete-through from one time to the other seals a time partition, rows or no rows. */
  crosses(fromMs: number, toMs: number): boolean {
    if (this.timeColumns.length === 0) return false;
    const { sealAfterMs } = this.config;
    return (this.stated ? [this.stated] : this.columns).some(
      ({ unit, zone = this.zone }) =>
        unit && periodAround(fromMs - sealAfterMs, unit, zone).endMs + sealAfterMs <= toMs,
    );
  }

  private periodOf(times: readonly ParsedTime[]): Period | undefined {
    const periods = times.flatMap(({ period }) => period ?? []);
    const fields = joinFields(times);
    const joined = fields && periodNamed(fields, this.zone);
    if (joined) periods.push(joined);
    // A period inside another, as an hour in its day, wins. Of unrelated periods, the one that ends last wins.
    const innermost = periods.filter((outer) => !periods.some((inner) => isInside(inner, outer)));
    return innermost.sort((a, b) => b.endMs - a.endMs)[0];
  }
}

function expressionOf(
  field: Field,
  { columns }: SealingConfig,
  rules: readonly RowRule[],
): string | undefined {
  const from = columns?.find(({ name }) => isSameName(name, field.name))?.from?.text;
  return from ?? rules.find(({ kind, name }) => kind === 'generated column' && name === field.name)?.sql;
}

/** Undefined if two columns disagree, and so are not parts of one time. */
function joinFields(times: readonly ParsedTime[]): CalendarFields | undefined {
  const entries = times.flatMap(({ fields }) => Object.entries(fields ?? {}));
  const joined = Object.fromEntries(entries);
  return entries.every(([field, value]) => joined[field] === value) ? joined : undefined;
}

function isInside(inner: Period, outer: Period): boolean {
  const isShorter = inner.endMs - inner.startMs < outer.endMs - outer.startMs;
  return isShorter && inner.startMs >= outer.startMs && inner.endMs <= outer.endMs;
}
