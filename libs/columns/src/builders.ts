import type { ListColumn, MapColumn, StructColumn, Value } from './column.ts';
import {
  BitBuilder,
  BytesBuilder,
  ColumnBuilder,
  NumberBuilder,
  OffsetBuilder,
  WideBuilder,
} from './column-builder.ts';
import type { ArrayType, ColumnType, MapType, StructType } from './schema.ts';

export function createBuilder(type: ColumnType): ColumnBuilder {
  switch (type.kind) {
    case 'boolean':
      return new BitBuilder(type);
    case 'byte':
      return new NumberBuilder(type, new Int8Array());
    case 'short':
      return new NumberBuilder(type, new Int16Array());
    case 'integer':
    case 'date':
      return new NumberBuilder(type, new Int32Array());
    case 'float':
      return new NumberBuilder(type, new Float32Array());
    case 'double':
      return new NumberBuilder(type, new Float64Array());
    case 'long':
    case 'timestamp':
    case 'timestamp_ntz':
    case 'decimal':
      return new WideBuilder(type);
    case 'string':
    case 'binary':
      return new BytesBuilder(type);
    case 'struct':
      return new StructBuilder(type);
    case 'array':
      return new ListBuilder(type);
    case 'map':
      return new MapBuilder(type);
  }
}

/** Append one value to each child, then `endRow`. */
export class StructBuilder extends ColumnBuilder {
  readonly children: readonly ColumnBuilder[];

  constructor(type: StructType) {
    super(type);
    this.children = type.fields.map((field) => createBuilder(field.type));
  }

  endRow(): void {
    this.length++;
  }

  override truncate(length: number): void {
    super.truncate(length);
    for (const child of this.children) child.truncate(length);
  }

  finish(): StructColumn {
    return { layout: 'struct', ...this.finishHeader(), children: this.children.map((c) => c.finish()) };
  }

  protected appendPlaceholder(): void {
    for (const child of this.children) child.appendNull();
    this.endRow();
  }

  protected appendPresent(values: readonly Value[]): void {
    for (const [i, child] of this.children.entries()) child.appendValue(values[i] ?? null);
    this.endRow();
  }

  protected copyRange(column: StructColumn, start: number, end: number): void {
    for (const [i, child] of this.children.entries()) child.appendRange(column.children[i]!, start, end);
    this.length += end - start;
  }
}

/** Append a row's elements, then `endRow`. */
export class ListBuilder extends OffsetBuilder {
  readonly elements: ColumnBuilder;

  constructor(type: ArrayType) {
    super(type);
    this.elements = createBuilder(type.element);
  }

  endRow(): void {
    this.appendOffset(this.elements.length);
  }

  override truncate(length: number): void {
    super.truncate(length);
    this.elements.truncate(this.contentLength);
  }

  finish(): ListColumn {
    const { offsets, elements } = this;
    return { layout: 'list', ...this.finishHeader(), offsets, elements: elements.finish() };
  }

  protected appendPresent(values: readonly Value[]): void {
    for (const value of values) this.elements.appendValue(value);
    this.endRow();
  }

  protected copyRange(column: ListColumn, start: number, end: number): void {
    this.elements.appendRange(column.elements, column.offsets[start]!, column.offsets[end]!);
    this.copyOffsets(column.offsets, start, end);
  }
}

/** Append a row's keys and values, then `endRow`. */
export class MapBuilder extends OffsetBuilder {
  readonly keys: ColumnBuilder;
  readonly values: ColumnBuilder;

  constructor(type: MapType) {
    super(type);
    this.keys = createBuilder(type.key);
    this.values = createBuilder(type.value);
  }

  endRow(): void {
    this.appendOffset(this.keys.length);
  }

  override truncate(length: number): void {
    super.truncate(length);
    this.keys.truncate(this.contentLength);
    this.values.truncate(this.contentLength);
  }

  finish(): MapColumn {
    const { offsets, keys, values } = this;
    return { layout: 'map', ...this.finishHeader(), offsets, keys: keys.finish(), values: values.finish() };
  }

  protected appendPresent(entries: readonly Value[]): void {
    for (const [key, value] of entries as readonly (readonly [Value, Value])[]) {
      this.keys.appendValue(key);
      this.values.appendValue(value);
    }
    this.endRow();
  }

  protected copyRange(column: MapColumn, start: number, end: number): void {
    this.keys.appendRange(column.keys, column.offsets[start]!, column.offsets[end]!);
    this.values.appendRange(column.values, column.offsets[start]!, column.offsets[end]!);
    this.copyOffsets(column.offsets, start, end);
  }
}
