/** What a chunk holds in place of a record when the pipeline reshapes: one item for each row to be. */
import type { RowFault } from '@weir/columns';
import type { MessageSchema } from '@weir/formats';
import type { RecordCursor } from '@weir/kafka';

/** JSON, or a raw message, with the schema that gave its values their types. Or why it cannot be read. */
export interface Body {
  readonly bytes: Uint8Array;
  readonly schema: MessageSchema | RowFault | undefined;
}

export interface Item {
  /** Its `_kafka_item`. Undefined if the record is not split. */
  readonly index: number | undefined;
  /** The whole message first, then the enclosing elements, and last what the row is made of. */
  readonly scopes: readonly Body[];
  /** Set for a function's only row: its dead letter stands for the record, so that a replay calls the function again. */
  readonly isOnlyRow?: boolean | undefined;
  /** Shared by a record's items: how many of them the filter has not turned away. */
  readonly siblings?: { left: number } | undefined;
  /** Set if the key has lost a field, and with that its framing. */
  readonly key?: Body | undefined;
  /** Under `drop`: the parts that could not be searched for the fields, which a dead letter must go without. */
  readonly unsearched?: { readonly key: boolean; readonly value: boolean } | undefined;
  /** Under `drop`: the same item with its dropped fields, for the expressions that name them. */
  readonly original?: ItemCursor | undefined;
}

/** For a record that is read again for only some of its items. */
export interface Selection {
  has(index: number): boolean;
  /** What a function returned for these items when their siblings were stored. It may return other rows now. */
  readonly returned?: ReadonlyMap<number, Returned> | undefined;
}

export interface Returned {
  readonly json: Uint8Array;
  /** If so, it may lack dropped fields, and serves only to recognise the row. */
  readonly isPartial: boolean;
}

export interface ItemCursor extends RecordCursor {
  readonly item?: Item | undefined;
  readonly selection?: Selection | undefined;
}
