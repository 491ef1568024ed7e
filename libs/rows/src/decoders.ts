import {
  createJsonDecoder,
  createRawDecoder,
  createSchemaDecoder,
  type DecodePlan,
  type RecordDecoder,
} from '@weir/formats';
import type { Encoding } from './encodings.ts';

/** The one place where an encoding chooses a decoder, for values and keys alike. */
export function createDecoder({ kind }: Encoding, plan: DecodePlan): RecordDecoder {
  if (kind === 'json') return createJsonDecoder(plan);
  return kind === 'raw' ? createRawDecoder(plan) : createSchemaDecoder(plan);
}
