/** Many serializers register a compiled .proto file, in base64. Confluent's registry hands it out as text; Apicurio does not. */
import { createRequire } from 'node:module';
import type descriptor from 'protobufjs/ext/descriptor.js';

interface FieldProto {
  name: string;
  number: number;
  label: string;
  type: string;
  typeName?: string;
  extendee?: string;
  oneofIndex?: number;
  proto3Optional?: boolean;
}

interface Declarations {
  name: string;
  field: FieldProto[];
  extension: FieldProto[];
  nestedType: Declarations[];
  enumType: { name: string; value: { name: string; number: number }[] }[];
  oneofDecl: { name: string }[];
  options?: { mapEntry?: boolean };
}

/** A .proto file as text, whichever way it is given. */
export function protoTextOf(schema: string): string {
  if (!/^[A-Za-z\d+/]+={0,2}$/.test(schema)) return schema;
  const bytes = Buffer.from(schema, 'base64');
  const { FileDescriptorProto }: typeof descriptor = createRequire(import.meta.url)(
    'protobufjs/ext/descriptor.js',
  );
  const file = FileDescriptorProto.toObject(FileDescriptorProto.decode(bytes), {
    enums: String,
    arrays: true,
  });
  // An edition's features decide which fields have presence, and the text below would lose them.
  if (file.syntax === 'editions')
    throw new Error('a compiled file with an edition is not supported; register its text');
  const isProto3 = file.syntax === 'proto3';
  const fieldText = ({ name, number, type, typeName }: FieldProto): string => {
    if (type === 'TYPE_GROUP')
      throw new Error('a compiled file with a group is not supported; register its text');
    return `${typeName ?? type.replace('TYPE_', '').toLowerCase()} ${name} = ${number};`;
  };
  const labelOf = ({ label, proto3Optional }: FieldProto): string =>
    isProto3 && label === 'LABEL_OPTIONAL' && !proto3Optional
      ? ''
      : label.replace('LABEL_', '').toLowerCase();
  const enumsText = (enums: Declarations['enumType']): string[] =>
    enums.map(
      ({ name, value }) =>
        `enum ${name} { option allow_alias = true; ${value.map((each) => `${each.name} = ${each.number};`).join(' ')} }`,
    );
  const extensionText = (each: FieldProto): string =>
    `extend ${each.extendee} { ${labelOf(each)} ${fieldText(each)} }`;
  const messageText = ({
    name,
    field,
    extension,
    nestedType,
    enumType,
    oneofDecl,
    options,
  }: Declarations): string => {
    const inOneof = (index: number | undefined): FieldProto[] =>
      field.filter((each) => (each.proto3Optional ? undefined : each.oneofIndex) === index);
    return [
      `message ${name} {`,
      options?.mapEntry ? 'option map_entry = true;' : '',
      ...inOneof(undefined).map((each) => `${labelOf(each)} ${fieldText(each)}`),
      ...oneofDecl.map((oneof, i) =>
        inOneof(i).length > 0 ? `oneof ${oneof.name} { ${inOneof(i).map(fieldText).join(' ')} }` : '',
      ),
      ...nestedType.map(messageText),
      ...enumsText(enumType),
      ...extension.map(extensionText),
      '}',
    ].join('\n');
  };
  return [
    `syntax = "${file.syntax ?? 'proto2'}";`,
    file.package ? `package ${file.package};` : '',
    ...file.dependency.map((name: string) => `import "${name}";`),
    ...file.messageType.map(messageText),
    ...enumsText(file.enumType),
    ...file.extension.map(extensionText),
  ].join('\n');
}

// Files that a registry takes for granted and does not serve, beyond those that protobufjs has.

/** Its fields are numbered from 1 in this order. */
function message(name: string, type: string, fields: string, more = ''): string {
  const lines = fields
    .split(', ')
    .map((field, index) => `${field.includes(' ') ? field : `${type} ${field}`} = ${index + 1};`);
  return `message ${name} { ${lines.join(' ')} ${more} }`;
}

function enumeration(name: string, symbols: string): string {
  return `enum ${name} { ${symbols
    .split(' ')
    .map((symbol, index) => `${symbol} = ${index};`)
    .join(' ')} }`;
}

function using(file: string): string {
  return `import "google/protobuf/${file}.proto";`;
}

const DEFINITIONS: Readonly<Record<string, string>> = {
  'confluent/type/decimal': message('Decimal', 'int32', 'bytes value, uint32 precision, scale'),
  'google/type/calendar_period': enumeration(
    'CalendarPeriod',
    'CALENDAR_PERIOD_UNSPECIFIED DAY WEEK FORTNIGHT MONTH QUARTER HALF YEAR',
  ),
  'google/type/color':
    using('wrappers') + message('Color', 'float', 'red, green, blue, google.protobuf.FloatValue alpha'),
  'google/type/date': message('Date', 'int32', 'year, month, day'),
  'google/type/datetime':
    using('duration') +
    message('TimeZone', 'string', 'id, version') +
    message(
      'DateTime',
      'int32',
      'year, month, day, hours, minutes, seconds, nanos',
      'oneof time_offset { google.protobuf.Duration utc_offset = 8; TimeZone time_zone = 9; }',
    ),
  'google/type/dayofweek': enumeration(
    'DayOfWeek',
    'DAY_OF_WEEK_UNSPECIFIED MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY SUNDAY',
  ),
  'google/type/decimal': message('Decimal', 'string', 'value'),
  'google/type/expr': message('Expr', 'string', 'expression, title, description, location'),
  'google/type/fraction': message('Fraction', 'int64', 'numerator, denominator'),
  'google/type/interval':
    using('timestamp') + message('Interval', 'google.protobuf.Timestamp', 'start_time, end_time'),
  'google/type/latlng': message('LatLng', 'double', 'latitude, longitude'),
  'google/type/localized_text': message('LocalizedText', 'string', 'text, language_code'),
  'google/type/money': message('Money', 'string', 'currency_code, int64 units, int32 nanos'),
  'google/type/month': enumeration(
    'Month',
    'MONTH_UNSPECIFIED JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER',
  ),
  'google/type/phone_number': `message PhoneNumber {
    ${message('ShortCode', 'string', 'region_code, number')}
    oneof kind { string e164_number = 1; ShortCode short_code = 2; }
    string extension = 3;
  }`,
  'google/type/postal_address': message(
    'PostalAddress',
    'string',
    'int32 revision, region_code, language_code, postal_code, sorting_code, administrative_area, locality, ' +
      'sublocality, repeated string address_lines, repeated string recipients, organization',
  ),
  'google/type/quaternion': message('Quaternion', 'double', 'x, y, z, w'),
  'google/type/timeofday': message('TimeOfDay', 'int32', 'hours, minutes, seconds, nanos'),
};

export const IMPLIED_FILES: ReadonlyMap<string, string> = new Map(
  Object.entries(DEFINITIONS).map(([path, text]) => [
    `${path}.proto`,
    `syntax = "proto3"; package ${path.split('/').slice(0, -1).join('.')}; ${text}`,
  ]),
);
