import { messageOf, WeirError } from '@weir/runtime';
import type { ObjectStore } from '@weir/store';

export function damagedLog(store: ObjectStore, problem: string, cause?: unknown): WeirError {
  const detail = cause === undefined ? '' : ` (${messageOf(cause)})`;
  return new WeirError(
    'stop',
    'damaged_log',
    `The log of ${store.location} is damaged: ${problem}${detail}`,
    {
      cause,
      hint: "Put the file back from a backup or from the bucket's earlier versions. Weir does not repair a log.",
    },
  );
}

/** A listed file is gone or has another size, as after log clean-up. A new listing settles it. */
export function logChanged(
  store: ObjectStore,
  key: string,
  what = 'changed or vanished while in use',
): WeirError {
  return new WeirError('transient', 'log_changed', `${store.location}/${key} ${what}`);
}

export function tableReplaced(store: ObjectStore, what: string): WeirError {
  return new WeirError(
    'stop',
    'table_replaced',
    `The table at ${store.location} ${what} while Weir was using it`,
    {
      hint: 'If that was intended, start Weir again.',
    },
  );
}
