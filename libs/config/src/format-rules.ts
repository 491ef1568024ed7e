import { type Mistake, mistakeAt } from './mistake.ts';
import type { Setting } from './setting.ts';

const PARTS = [
  ['format', 'schemaFile', 'messageName'],
  ['keyFormat', 'keySchemaFile', 'keyMessageName'],
] as const;

/** A binary format needs a schema from somewhere, and a schema needs a format that has one. */
export function* formatRules(source: Setting, hasRegistry: boolean): Generator<Mistake> {
  const valueFormat = source.at('format').text ?? 'json';
  for (const [formatName, fileName, messageName] of PARTS) {
    const stated = source.at(formatName);
    const format = stated.text ?? valueFormat;
    const file = source.at(fileName);
    if ((stated.text === 'avro' || stated.text === 'protobuf') && !hasRegistry && !file.isStated) {
      yield mistakeAt(stated, `${format} needs a schema; set schemaRegistry.url, or ${fileName}`);
    }
    if (file.isStated && !['json', 'avro', 'protobuf'].includes(format)) {
      yield mistakeAt(file, `applies only when ${formatName} is avro, protobuf or json`);
    } else if (format === 'json' && /\.(avsc|proto)$/i.test(file.text ?? '')) {
      yield mistakeAt(file, `is not a JSON Schema; set ${formatName} to avro or protobuf`);
    }
    if (source.at(messageName).isStated && !(file.isStated && format === 'protobuf')) {
      yield mistakeAt(source.at(messageName), `applies only with a Protobuf ${fileName}`);
    }
  }
  const envelope = source.at('envelope');
  if (envelope.text === 'connect' && (valueFormat !== 'json' || source.at('schemaFile').isStated)) {
    yield mistakeAt(
      envelope,
      'connect is JSON that holds its own schema, so it takes no other format and no schemaFile',
    );
  }
}
