import { BytesBuilder, type ColumnBuilder, createBuilder, type RowFault, timeZoneNamed } from '@weir/columns';
import { claimsOfMessage } from '../field-matching.ts';
import {
  type DecodedColumns,
  type DecodePlan,
  MAX_RECORD_BYTES,
  type MessageList,
  type RecordDecoder,
  tooLarge,
  toRowFault,
} from '../record-decoder.ts';
import type { MessageSchema } from '../schemas/message-schema.ts';
import { RunDecoder } from './kernel/run-decoder.ts';
import { shapeOfMessage } from './kernel/shapes.ts';
import { readerOfPlace } from './reader-tree.ts';
import { FAILED, JsonSource } from './source.ts';
import { UnknownFields } from './unknown-fields.ts';
import type { ValueReader } from './value-readers.ts';

export function createJsonDecoder(plan: DecodePlan): RecordDecoder {
  return new JsonDecoder(plan);
}

class JsonDecoder implements RecordDecoder {
  private readonly source = new JsonSource();
  private readonly rescued: BytesBuilder | undefined;
  private readonly builders: readonly ColumnBuilder[];
  private readonly unknown: UnknownFields;
  private readonly root: ValueReader;
  private readonly runs: RunDecoder | undefined;
  private length = 0;
  private rowsWithIgnoredFields = 0;

  constructor(private readonly plan: DecodePlan) {
    const targets = plan.inputs.map((input) => ({ input, builder: createBuilder(input.type) }));
    const claims = claimsOfMessage(plan.inputs);
    this.builders = targets.map(({ builder }) => builder);
    this.rescued = plan.unknownFields === 'rescue' ? new BytesBuilder({ kind: 'string' }) : undefined;
    const omitsVacant = this.rescued !== undefined && !plan.rescuesVacant;
    this.unknown = new UnknownFields(this.source, claims, this.rescued, omitsVacant);
    const place = {
      source: this.source,
      unknown: this.unknown,
      claims,
      depth: 0,
      nullable: false,
      decoding: undefined,
    };
    this.root = readerOfPlace(targets, place, timeZoneNamed(plan.timeZone));
    const shape = shapeOfMessage(targets);
    this.runs = shape && new RunDecoder(shape, plan, this.rescued);
  }

  decodeRun(messages: MessageList, chosen: Int32Array, first: number): number {
    const { runs } = this;
    const count = runs?.decode(messages, chosen, first) ?? 0;
    if (count === 0) return 0;
    this.length += count;
    this.rowsWithIgnoredFields += runs!.messagesWithUnknownFields;
    // The readers learn how many rows there are now.
    this.root.truncate(this.length);
    return count;
  }

  decode(bytes: Uint8Array, start: number, end: number, schema?: MessageSchema): RowFault | undefined {
    this.source.isTyped = schema !== undefined && !schema.isUnchecked;
    if (this.readMessage(bytes, start, end) === FAILED) {
      this.root.truncate(this.length);
      return toRowFault(this.source.fault);
    }
    this.length++;
    return undefined;
  }

  finish(): DecodedColumns {
    const decoded = {
      length: this.length,
      columns: this.builders.map((builder) => builder.finish()),
      rescued: this.rescued?.finish(),
      rowsWithIgnoredFields: this.rowsWithIgnoredFields,
    };
    this.root.truncate(0);
    this.length = this.rowsWithIgnoredFields = 0;
    this.source.clear();
    return decoded;
  }

  private readMessage(bytes: Uint8Array, start: number, end: number): number {
    const { source } = this;
    if (end - start > MAX_RECORD_BYTES) return source.failWith(tooLarge(end - start));
    source.borrow(bytes, start, end);
    try {
      return this.readSource();
    } finally {
      source.giveBack();
    }
  }

  private readSource(): number {
    const { source } = this;
    const { bytes, start } = source;
    this.unknown.reset();
    const hasByteOrderMark = bytes[start] === 0xef && bytes[start + 1] === 0xbb && bytes[start + 2] === 0xbf;
    const valueStart = source.skipSpace(hasByteOrderMark ? start + 3 : start);
    const valueEnd = this.root.read(valueStart);
    if (valueEnd === FAILED) return this.explainFailure();
    const rest = source.skipSpace(valueEnd);
    if (rest !== source.end) return source.failSyntax(rest, 'nothing more after the value');
    return this.handleUnknownFields(valueStart) ? rest : FAILED;
  }

  /** Names the usual reasons why a topic does not hold the JSON that was expected. */
  private explainFailure(): number {
    const { source } = this;
    const [first, second] = source.bytes.subarray(source.start);
    if (source.length < 2) return FAILED;
    if (
      (first === 0xff && second === 0xfe) ||
      (first === 0xfe && second === 0xff) ||
      (first !== 0 && second === 0)
    ) {
      return source.fail('invalid_utf8', 'looks like UTF-16, but JSON must be UTF-8');
    }
    if (first !== 0) return FAILED;
    return source.fail(
      'invalid_json',
      "is not JSON: it starts with a zero byte, as a schema registry's messages do",
    );
  }

  private handleUnknownFields(valueStart: number): boolean {
    const { unknown } = this;
    if (this.rescued) unknown.endRow(valueStart);
    else if (this.plan.unknownFields === 'ignore')
      this.rowsWithIgnoredFields += Number(unknown.hasAny(valueStart));
    else if (unknown.found) {
      const path = unknown.firstPath(valueStart);
      if (!path) return true;
      this.source.failWith({
        code: 'unknown_field',
        problem: 'has no column, and unknownFields is reject',
        path,
      });
      return false;
    }
    return true;
  }
}
