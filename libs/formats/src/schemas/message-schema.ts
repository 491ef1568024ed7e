import type { ColumnType, Field } from '@weir/columns';
import { bindWire } from '../binary/bind-wire.ts';
import type { BinarySource, Output } from '../binary/bytes.ts';
import { columnTypeOf, tagged, type Wire } from '../binary/wire.ts';
import { type Claims, claimsOfMessage } from '../field-matching.ts';
import type { DecodeInput } from '../record-decoder.ts';
import type { Binding } from './binding.ts';

/** A schema as a registry or a file has it. Plain data, so that it crosses to a worker thread. */
export interface SchemaText {
  readonly format: 'avro' | 'protobuf' | 'json';
  readonly text: string;
  /** All that it refers to, directly or not, each after those that it needs. */
  readonly references: readonly { readonly name: string; readonly text: string }[];
  /** For messages: `schema 12`, or a file's path. */
  readonly label: string;
}

export interface BinaryLayout {
  readonly root: Wire;
  /** Puts a message in the order that `root` describes, if it is not written that way. */
  readonly reorder?: ((source: BinarySource, output: Output) => void) | undefined;
}

/** What one kind of message holds, and how to read it. With neither way given, it is plain JSON. */
export interface MessageSchema {
  readonly label: string;
  /** The columns that would hold it. */
  readonly fields: readonly Field[];
  readonly binary?: BinaryLayout;
  /** For JSON that must be rewritten before it means what it says. Throws `Malformed`. */
  readonly rewriteJson?: (message: Uint8Array, output: Output) => void;
  /** Set if the message is a lone value, which is read as the only field of a record. */
  readonly isLoneValue?: boolean;
  /** Set if a message need not be as it says, so that its values are checked like any JSON. */
  readonly isUnchecked?: boolean;
  /** The schema as it must be read for a table that earlier versions of it have shaped. */
  readonly bind?: ((binding: Binding) => MessageSchema) | undefined;
}

export const LONE_VALUE = 'value';

export function binarySchema(label: string, { root, reorder }: BinaryLayout): MessageSchema {
  const type = columnTypeOf(root);
  if (type?.kind !== 'struct') {
    const wrapped = binarySchema(label, { root: tagged(LONE_VALUE, root), reorder });
    return {
      ...wrapped,
      isLoneValue: true,
      bind: (binding) => ({ ...wrapped.bind!(binding), isLoneValue: true }),
    };
  }
  const schema: MessageSchema = {
    label,
    fields: type.fields,
    binary: { root, reorder },
    bind: (binding) => {
      const bound = bindWire(root, binding);
      return bound === root ? schema : binarySchema(label, { root: bound, reorder });
    },
  };
  return schema;
}

/** Binds each schema once to what a pipeline reads. In a change event, that is the row before and after.
 * With `explode`, the inputs are fields of the elements at that path. */
export function schemaBinder(
  inputs: readonly DecodeInput[],
  areChangeEvents: boolean,
  explode: readonly string[] = [],
): (schema: MessageSchema) => MessageSchema {
  const inEvent = (type: ColumnType): ColumnType => ({
    kind: 'struct',
    fields: ['before', 'after'].map((name) => ({ name, type, nullable: true })),
  });
  // A step on the way may or may not be an array.
  const inStep = (claims: Claims, name: string): Claims => {
    const arrays = claims.map((element): ColumnType => ({ kind: 'array', element, containsNull: true }));
    return [...claims, ...arrays].map((type) => ({
      kind: 'struct',
      fields: [{ name, type, nullable: true }],
    }));
  };
  const ofRow = explode.reduceRight(inStep, claimsOfMessage(inputs));
  const binding = { claims: areChangeEvents ? ofRow.map(inEvent) : ofRow };
  const bound = new WeakMap<MessageSchema, MessageSchema>();
  return (schema) => {
    if (!bound.has(schema)) bound.set(schema, schema.bind?.(binding) ?? schema);
    return bound.get(schema)!;
  };
}

/** A part of a schema that is written in JSON. */
export type JsonObject = Readonly<Record<string, unknown>>;

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
