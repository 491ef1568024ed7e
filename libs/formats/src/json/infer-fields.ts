/** Reads a batch's `_rescued` for the columns that it lacks, and for the values that did not fit theirs. */
import {
  type Column,
  type ColumnType,
  type Field,
  type FieldPath,
  isNullAt,
  isNumeric,
  type NumberRange,
  sourceNames,
} from '@weir/columns';
import { needMemory, OBJECT_BYTES } from '@weir/runtime';
import { foldCase } from '../field-matching.ts';
import { OPEN_BRACE, OPEN_BRACKET, QUOTE } from './characters.ts';
import {
  adjustedName,
  columnFor,
  countLeaves,
  isUsableName,
  rangesOfNumbers,
  TypeInference,
  type Values,
} from './infer-types.ts';
import { JsonSource } from './source.ts';
import { isVacant, numberAt } from './walk.ts';

export interface InferOptions {
  /** The most leaf columns, nested ones included, that the result may have. */
  readonly maxColumns: number;
  /** Whether a field may get a column. The path holds its parents' column names, and then its own name. */
  readonly mayAdd?: (path: FieldPath) => boolean;
  /** Whether a top-level column holds the message's field of its name. If not, that field is left alone. */
  readonly isFilled?: (column: Field) => boolean;
  /** Set if the top-level fields are a database's columns, which get a column whatever their names hold. */
  readonly adjustsNames?: boolean;
  /** Set if more messages follow. Fields with few values, and maps, then get no column yet. */
  readonly isSample?: boolean;
}

/** The values of one field that are in `_rescued` for want of a column that holds them. */
export interface Misfits {
  readonly column: FieldPath;
  readonly count: number;
  /** A type for the field that holds them all: text, or for a field with no room its inferred type. */
  readonly type: ColumnType;
  /** Of those that are numbers in a numeric column. */
  readonly numbers: readonly NumberRange[];
  readonly areAllNumbers: boolean;
}

export interface Inferred {
  /** With a nullable column or struct field for each new field. The same array if there is none. */
  readonly fields: readonly Field[];
  readonly misfits: readonly Misfits[];
}

const STRING: ColumnType = { kind: 'string' };
/** Messages can make up any number of names. */
const MAX_NAMED_WITHOUT_ROOM = 100;

export function inferFields(fields: readonly Field[], rescued: Column, options: InferOptions): Inferred {
  if (rescued.layout !== 'bytes' || rescued.nullCount === rescued.length) return { fields, misfits: [] };
  const source = new JsonSource();
  source.borrow(rescued.bytes, 0, rescued.offsets[rescued.length]!);
  const rows = [...rescued.offsets.subarray(0, rescued.length)].filter((_, row) => !isNullAt(rescued, row));
  const room = options.maxColumns - countLeaves({ kind: 'struct', fields });
  const extender = new FieldExtender(source, new TypeInference(source, room, options.isSample), options);
  try {
    return { fields: extender.extendFields(fields, rows, [], 0), misfits: extender.misfits };
  } finally {
    source.giveBack();
  }
}

/** A field's type with the new fields inside it, and what did not fit it. */
interface Extension {
  readonly type: ColumnType;
  /** With text from the outermost place where a value did not fit. */
  readonly asText: ColumnType;
  readonly count: number;
  readonly numbers: readonly string[];
}

class FieldExtender {
  readonly misfits: Misfits[] = [];
  private namedWithoutRoom = 0;

  constructor(
    private readonly source: JsonSource,
    private readonly inference: TypeInference,
    private readonly options: InferOptions,
  ) {}

  extendFields(fields: readonly Field[], objects: Values, path: FieldPath, depth: number): readonly Field[] {
    const { byName, twins } = this.inference.membersOf(objects);
    const leftAlone = new Set<string>();
    const extended = fields.map((field) => {
      if (depth === 0 && this.options.isFilled?.(field) === false) {
        leftAlone.add(foldCase(field.name));
        return field;
      }
      // Any other spelling would have filled the column, had the message not had a better one.
      const names = sourceNames(field);
      for (const name of names) twins.add(foldCase(name));
      const values = byName.get(names[0]!);
      byName.delete(names[0]!);
      return values ? this.extendField(field, values, [...path, field.name], depth + 1) : field;
    });
    for (const [name, values] of this.inference.joinSpellings(byName, twins)) {
      const ownName = depth === 0 && this.options.adjustsNames ? adjustedName(name) : name;
      if (leftAlone.has(foldCase(name)) || !isUsableName(ownName, depth)) continue;
      if (this.options.mayAdd?.([...path, name]) === false) continue;
      const type = this.inference.typeOf(values, depth + 1);
      if (type) extended.push(columnFor(name, type, extended));
      else if (this.inference.room <= 0) this.noteNoRoom([...path, name], values, depth + 1);
    }
    return extended.every((field, index) => field === fields[index]) ? fields : extended;
  }

  private noteNoRoom(column: FieldPath, all: Values, depth: number): void {
    const values = all.filter((at) => !isVacant(this.source, at));
    const type = new TypeInference(this.source, this.options.maxColumns).typeOf(values, depth);
    if (!type) return;
    const isNamed = this.namedWithoutRoom++ < MAX_NAMED_WITHOUT_ROOM;
    const last = this.misfits.at(-1);
    const earlier = !isNamed && last?.column.length === 0 ? this.misfits.pop()!.count : 0;
    const count = earlier + values.length;
    this.misfits.push({ column: isNamed ? column : [], count, type, numbers: [], areAllNumbers: false });
  }

  private extendField(field: Field, values: Values, column: FieldPath, depth: number): Field {
    const { type, asText, count, numbers } = this.extend(field.type, values, column, depth);
    if (count > 0) {
      const areAllNumbers = numbers.length === count;
      this.misfits.push({ column, count, type: asText, numbers: rangesOfNumbers(numbers), areAllNumbers });
    }
    return type === field.type ? field : { ...field, type };
  }

  private extend(type: ColumnType, all: Values, path: FieldPath, depth: number): Extension {
    const { source, inference } = this;
    // A string that a text column did not take has half of a surrogate pair, which no other type would cure.
    const opening = { struct: OPEN_BRACE, map: OPEN_BRACE, array: OPEN_BRACKET, string: QUOTE }[
      type.kind as string
    ];
    const odd = all.filter((at) => !source.isNull(at) && source.bytes[at] !== opening);
    needMemory(odd.length * OBJECT_BYTES);
    const around = (
      inner: Extension,
      rebuild: (type: ColumnType) => ColumnType,
      before: ColumnType,
    ): Extension => ({
      type: inner.type === before ? type : rebuild(inner.type),
      asText: odd.length > 0 ? STRING : rebuild(inner.asText),
      count: odd.length + inner.count,
      numbers: inner.numbers,
    });
    if (type.kind === 'array') {
      const inner = this.extend(type.element, inference.elementsOf(all), path, depth + 1);
      return around(inner, (element) => ({ ...type, element }), type.element);
    }
    if (type.kind === 'map') {
      const inner = this.extend(type.value, inference.memberValuesOf(all), path, depth + 1);
      // delta-rs cannot read a table whose older files lack a field inside a map, so new ones stay in `_rescued`.
      return { ...around(inner, (value) => ({ ...type, value }), type.value), type };
    }
    const fields = type.kind === 'struct' ? this.extendFields(type.fields, all, path, depth) : undefined;
    return {
      type: type.kind === 'struct' && fields !== type.fields ? { ...type, fields: fields! } : type,
      asText: STRING,
      count: odd.length,
      numbers: isNumeric(type) ? odd.flatMap((at) => numberAt(source, at) ?? []) : [],
    };
  }
}
