/** Types that Kafka Connect's Avro converter marks only with a name of its own. */
import type { ColumnType } from '@weir/columns';
import { STRING, unscaledOf } from '../binary/leaves.ts';
import type { BinarySource } from '../binary/source.ts';
import type { Leaf } from '../binary/wire.ts';
import { scaledText, TIMES_OF_DAY, timeOfDayText, ZONED_TIMESTAMP } from '../connect/logical-types.ts';
import type { JsonObject } from '../schemas/json-object.ts';

/** A value that reaches its column only by way of JSON. */
function asJson(type: ColumnType, read: (source: BinarySource) => string): Leaf {
  return {
    kind: 'leaf',
    type,
    skip: read,
    writeJson: (source, output) => output.ascii(read(source)),
    into: () => undefined,
  };
}

export const VARIABLE_DECIMAL_LEAF: Leaf = asJson(STRING.type, (source) => {
  const scale = source.int();
  const start = source.take(source.long());
  return scaledText(unscaledOf(source.bytes, start, source.at), scale);
});

export function connectLeaf({ type, 'connect.name': name }: JsonObject): Leaf | undefined {
  if (name === ZONED_TIMESTAMP && type === 'string') return { ...STRING, type: { kind: 'timestamp' } };
  const unit = TIMES_OF_DAY.get(name);
  if (!unit || (type !== 'int' && type !== 'long')) return undefined;
  return asJson(STRING.type, (source) => `"${timeOfDayText(source.exactLong(), unit)}"`);
}
