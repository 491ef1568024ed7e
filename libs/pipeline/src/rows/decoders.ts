import type { SourceConfig } from '@weir/config';
import { WeirError } from '@weir/errors';
import { createJsonDecoder, type DecodePlan, type RecordDecoder } from '@weir/formats';

/** The one place where `source.format` chooses a decoder, for values and keys alike. */
export function createDecoder(format: SourceConfig['format'], plan: DecodePlan): RecordDecoder {
  if (format === 'json') return createJsonDecoder(plan);
  throw new WeirError(
    'usage',
    'unsupported_format',
    `This version of Weir cannot read the format ${format}`,
    {
      hint: 'Set source.format to json.',
    },
  );
}
