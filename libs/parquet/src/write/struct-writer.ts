import type { ByteSink } from '../byte-sink.ts';
import { WIRE } from '../thrift.ts';

/**
 * Writes Thrift structs field by field, with no tree: a batch has thousands of page headers and chunk descriptions.
 * Ids ascend, by less than 16 at a time.
 */
export class StructWriter {
  private readonly outerIds: number[] = [];
  private lastId = 0;

  constructor(readonly sink: ByteSink) {}

  /** Starts a struct: the field with that id, or with none a list's item or one that stands alone. */
  begin(id?: number): this {
    if (id !== undefined) this.header(id, WIRE.struct);
    this.outerIds.push(this.lastId);
    this.lastId = 0;
    return this;
  }

  end(): this {
    this.sink.writeByte(0);
    this.lastId = this.outerIds.pop()!;
    return this;
  }

  /** Numbers are never negative. */
  i32(id: number, value: number): this {
    return this.header(id, WIRE.i32).number(value);
  }

  i64(id: number, value: number): this {
    return this.header(id, WIRE.i64).number(value);
  }

  bool(id: number, value: boolean): this {
    return this.header(id, value ? WIRE.true : WIRE.false);
  }

  binary(id: number, value: Uint8Array): this {
    return this.header(id, WIRE.binary).bytes(value);
  }

  /** Its items follow: by `number`, by `bytes`, or by `begin` and `end`. */
  list(id: number, wire: number, length: number): this {
    this.header(id, WIRE.list).sink.writeByte((Math.min(length, 15) << 4) | wire);
    if (length >= 15) this.sink.writeVarint(length);
    return this;
  }

  number(value: number): this {
    this.sink.writeVarint(2 * value);
    return this;
  }

  bytes(value: Uint8Array): this {
    this.sink.writeVarint(value.length);
    this.sink.write(value);
    return this;
  }

  private header(id: number, wire: number): this {
    this.sink.writeByte(((id - this.lastId) << 4) | wire);
    this.lastId = id;
    return this;
  }
}
