/** Which table features Weir honours, and which protocol a table's metadata needs. */
import { WeirError } from '@weir/runtime';
import type { RowRule } from '@weir/table';
import type { LogDefinition, Metadata, Protocol } from './actions.ts';
import { booleanProperty, columnMappingMode } from './properties.ts';
import { innerTypes, nestedFields, parseSchema } from './schema/schema-json.ts';

/** Before features were listed, each writer version implied these and all earlier ones. */
const LEGACY_WRITER_VERSIONS: ReadonlyMap<string, number> = new Map([
  ['appendOnly', 2],
  ['invariants', 2],
  ['checkConstraints', 3],
  ['changeDataFeed', 4],
  ['generatedColumns', 4],
  ['columnMapping', 5],
  ['identityColumns', 6],
]);

const READ_AND_WRITTEN = [
  'columnMapping',
  'deletionVectors',
  'timestampNtz',
  'typeWidening',
  'typeWidening-preview',
  'v2Checkpoint',
  'vacuumProtocolCheck',
  // A variant column is refused when the schema is read; without one these features change nothing.
  'variantType',
  'variantType-preview',
  'variantShredding',
  'variantShredding-preview',
];
const READABLE = new Set(READ_AND_WRITTEN);
const WRITABLE = new Set([
  ...READ_AND_WRITTEN,
  ...LEGACY_WRITER_VERSIONS.keys(),
  'allowColumnDefaults',
  'checkpointProtection',
  'domainMetadata',
  'inCommitTimestamp',
  'rowTracking',
]);

/** Features that may be listed, but that Weir cannot honour once a column carries this metadata. */
const REFUSED_COLUMN_METADATA: ReadonlyMap<string, string> = new Map([
  ['delta.identity.start', 'identityColumns'],
  ['CURRENT_DEFAULT', 'allowColumnDefaults'],
]);

const FEATURES_BY_SWITCH: ReadonlyMap<string, readonly string[]> = new Map([
  ['delta.appendOnly', ['appendOnly']],
  ['delta.enableChangeDataFeed', ['changeDataFeed']],
  ['delta.enableDeletionVectors', ['deletionVectors']],
  ['delta.enableInCommitTimestamps', ['inCommitTimestamp']],
  ['delta.enableRowTracking', ['rowTracking', 'domainMetadata']],
  ['delta.enableTypeWidening', ['typeWidening']],
  ['delta.enableIcebergCompatV1', ['icebergCompatV1']],
  ['delta.enableIcebergCompatV2', ['icebergCompatV2']],
  ['delta.enableIcebergCompatV3', ['icebergCompatV3']],
]);
const FEATURES_BY_RULE = {
  constraint: 'checkConstraints',
  invariant: 'invariants',
  'generated column': 'generatedColumns',
};

/** Listed or implied. A feature that a table has may still be switched off. */
export function featuresOf(protocol: Protocol): string[] {
  if (protocol.minWriterVersion >= 7) return [...(protocol.writerFeatures ?? [])];
  return [...LEGACY_WRITER_VERSIONS]
    .filter(([, since]) => since <= protocol.minWriterVersion)
    .map(([name]) => name);
}

export function assertReadable(protocol: Protocol): void {
  if (protocol.minReaderVersion > 3) throw unsupported('read', `reader version ${protocol.minReaderVersion}`);
  assertKnown('read', protocol.readerFeatures ?? [], READABLE);
}

/** Whether any change may be made. A change that adds rows must also deal with the table's `rowRules`. */
export function assertWritable({ protocol, metadata, fields }: LogDefinition): void {
  assertReadable(protocol);
  if (protocol.minWriterVersion > 7)
    throw unsupported('write', `writer version ${protocol.minWriterVersion}`);
  assertKnown('write', featuresOf(protocol), WRITABLE);
  if (metadata.format.provider !== 'parquet') throw unsupported('write', `${metadata.format.provider} files`);
  for (const { field, path } of nestedFields(fields)) {
    for (const [key, feature] of REFUSED_COLUMN_METADATA) {
      if (field.metadata?.[key] !== undefined)
        throw unsupported('write', `the feature ${feature} (column ${path.join('.')})`);
    }
  }
}

/** The features that the metadata's types and properties call for. */
export function featuresNeededBy(metadata: Metadata): string[] {
  const fields = parseSchema(metadata.schemaString);
  const needed = rowRules({ metadata, fields }).map((rule) => FEATURES_BY_RULE[rule.kind]);
  for (const [property, features] of FEATURES_BY_SWITCH) {
    if (booleanProperty(metadata, property)) needed.push(...features);
  }
  for (const [key, value] of Object.entries(metadata.configuration)) {
    if (key.startsWith('delta.feature.')) needed.push(key.slice('delta.feature.'.length));
    if (key === 'delta.checkpointPolicy' && value === 'v2') needed.push('v2Checkpoint');
  }
  if (needed.includes('rowTracking')) needed.push('domainMetadata');
  if (columnMappingMode(metadata) !== 'none') needed.push('columnMapping');
  for (const { field } of nestedFields(fields)) {
    if (innerTypes(field.type).some((type) => type.kind === 'timestamp_ntz')) needed.push('timestampNtz');
  }
  return [...new Set(needed)];
}

/** The least protocol that has these features too; the same object if it has them already. */
export function withFeatures(protocol: Protocol, features: readonly string[]): Protocol {
  const present = featuresOf(protocol);
  const missing = features.filter((feature) => !present.includes(feature));
  if (missing.length === 0) return protocol;
  const minWriterVersion = Math.max(
    protocol.minWriterVersion,
    ...missing.map((feature) => LEGACY_WRITER_VERSIONS.get(feature) ?? 7),
  );
  const all = [...present, ...missing];
  const forReaders = [
    ...new Set([...(protocol.readerFeatures ?? []), ...all.filter((name) => READABLE.has(name))]),
  ];
  const minReaderVersion = Math.max(
    protocol.minReaderVersion,
    ...forReaders.map((feature) => (feature === 'columnMapping' ? 2 : 3)),
  );
  return {
    minReaderVersion,
    minWriterVersion,
    ...(minReaderVersion === 3 && { readerFeatures: forReaders }),
    ...(minWriterVersion === 7 && { writerFeatures: all }),
  };
}

function assertKnown(verb: string, features: readonly string[], known: ReadonlySet<string>): void {
  const unknown = features.filter((feature) => !known.has(feature));
  if (unknown.length > 0) throw unsupported(verb, `the feature ${unknown.join(' and the feature ')}`);
}

function unsupported(verb: string, what: string): WeirError {
  return new WeirError('stop', 'unsupported_table', `Weir cannot ${verb} a table that uses ${what}`, {
    hint: 'Drop that from the table with the engine that added it, or use another table.',
  });
}

const CONSTRAINT_PREFIX = 'delta.constraints.';

export function rowRules({ metadata, fields }: Omit<LogDefinition, 'protocol'>): RowRule[] {
  const rules: RowRule[] = [];
  for (const [key, sql] of Object.entries(metadata.configuration)) {
    if (key.toLowerCase().startsWith(CONSTRAINT_PREFIX)) {
      rules.push({ kind: 'constraint', name: key.slice(CONSTRAINT_PREFIX.length), sql });
    }
  }
  for (const { field, path } of nestedFields(fields)) {
    const invariant = field.metadata?.['delta.invariants'];
    const generation = field.metadata?.['delta.generationExpression'];
    if (invariant) rules.push({ kind: 'invariant', name: path.join('.'), sql: invariantSql(invariant) });
    if (generation) rules.push({ kind: 'generated column', name: path.join('.'), sql: String(generation) });
  }
  return rules;
}

/** For a writer of new rows that does not evaluate the table's rules. */
export function assertNoRowRules(table: LogDefinition): void {
  const [rule] = rowRules(table);
  if (rule === undefined) return;
  const message = `The table has the ${rule.kind} ${rule.name} (${rule.sql}), which this write cannot enforce`;
  throw new WeirError('stop', 'unsupported_table', message, {
    hint: `Drop the ${rule.kind} with the engine that added it, or write to another table.`,
  });
}

/** Text in any other shape is passed on whole, so that it fails as SQL instead of being ignored. */
function invariantSql(invariant: unknown): string {
  try {
    const parsed = (typeof invariant === 'string' ? JSON.parse(invariant) : invariant) as {
      expression: { expression?: string };
    };
    return parsed.expression.expression ?? String(invariant);
  } catch {
    return String(invariant);
  }
}
