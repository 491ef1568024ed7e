import { formatValue, parseColumnDeclaration, valueAt } from '@weir/columns';
import { createJsonDecoder } from '../src/json/json-decoder.ts';

/** `inputs` pairs a dotted path with a declaration. */
export function decoderFor(inputs, options = {}) {
  return createJsonDecoder({
    inputs: (Array.isArray(inputs) ? inputs : Object.entries(inputs)).map(([path, declaration]) => ({
      path: path ? path.split('.') : [],
      ...parseColumnDeclaration(declaration),
    })),
    unknownFields: 'rescue',
    timeZone: 'UTC',
    ...options,
  });
}

/** Puts the message between bytes that would complete it, as its neighbours in a fetch might. */
export function feed(decoder, message) {
  const bytes = Buffer.concat([Buffer.from('{"'), Buffer.from(message), Buffer.from('1"}]}')]);
  return decoder.decode(bytes, 2, bytes.length - 5);
}

/** One message's values as text, and then its rescued fields if it has any; or its fault. */
export function decodeOne(inputs, message, options) {
  const decoder = decoderFor(inputs, options);
  const fault = feed(decoder, message);
  if (fault) return fault;
  const { columns, rescued } = decoder.finish();
  return [...columns, ...(rescued?.nullCount === 0 ? [rescued] : [])].map((column) =>
    column.nullCount > 0 ? null : formatValue(column.type, valueAt(column, 0)),
  );
}
