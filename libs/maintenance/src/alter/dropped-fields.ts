import type { FieldPath } from '@weir/columns';
import { WeirError } from '@weir/runtime';
import type { Definition } from '@weir/table';
import { z } from 'zod';

/** The fields whose columns an operator dropped, so that no ingester adds them again. */
export const DROPPED_PROPERTY = 'weir.dropped';

const PATHS = z.array(z.array(z.string()).min(1));

/** Each is the column names of its parents, and then one name that the field has in messages. */
export function droppedFields({ properties }: Definition): FieldPath[] {
  try {
    return PATHS.parse(JSON.parse(properties[DROPPED_PROPERTY] ?? '[]'));
  } catch (cause) {
    const message = `The table property ${DROPPED_PROPERTY} is not a JSON list of lists of names`;
    throw new WeirError('stop', 'bad_property', message, { hint: 'Correct it, or unset it.', cause });
  }
}
