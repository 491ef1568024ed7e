import { WeirError } from '@weir/runtime';
import type { Definition } from '@weir/table';
/** Holds the columns of the Kafka key's fields once they are known, so that the key never changes with the records. */
export const KEY_PROPERTY = 'weir.key';

export function recordedKey(table: Definition | undefined): string[] | undefined {
  const text = table?.properties[KEY_PROPERTY];
  if (!text) return undefined;
  try {
    const names: unknown = JSON.parse(text);
    if (Array.isArray(names) && names.length > 0) return names.map(String);
  } catch {
    // Reported below, like any other text that is no list.
  }
  throw new WeirError('stop', 'bad_key', `The table property ${KEY_PROPERTY} is not a JSON list of names`, {
    hint: 'Correct it, or set write.key.',
  });
}
