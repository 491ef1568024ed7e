/** Serializers register a compiled .proto file, and a registry hands it out as text. */
import descriptor from 'protobufjs/ext/descriptor.js';

interface FieldProto {
  name: string;
  number: number;
  label: string;
  type: string;
  typeName?: string;
  oneofIndex?: number;
  proto3Optional?: boolean;
}

interface Declarations {
  name: string;
  field: FieldProto[];
  nestedType: Declarations[];
  enumType: { name: string; value: { name: string; number: number }[] }[];
  oneofDecl: { name: string }[];
  options?: { mapEntry?: boolean };
}

export function protoTextOf(bytes: Uint8Array): string {
  const { FileDescriptorProto } = descriptor;
  const file = FileDescriptorProto.toObject(FileDescriptorProto.decode(bytes), {
    enums: String,
    arrays: true,
  });
  const isProto3 = file.syntax === 'proto3';
  const fieldText = ({ name, number, type, typeName }: FieldProto): string =>
    `${typeName ?? type.replace('TYPE_', '').toLowerCase()} ${name} = ${number};`;
  const labelOf = ({ label, proto3Optional }: FieldProto): string =>
    isProto3 && label === 'LABEL_OPTIONAL' && !proto3Optional
      ? ''
      : label.replace('LABEL_', '').toLowerCase();
  const enumsText = (enums: Declarations['enumType']): string[] =>
    enums.map(
      ({ name, value }) =>
        `enum ${name} { ${value.map((each) => `${each.name} = ${each.number};`).join(' ')} }`,
    );
  const messageText = ({ name, field, nestedType, enumType, oneofDecl, options }: Declarations): string => {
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
      '}',
    ].join('\n');
  };
  return [
    `syntax = "${file.syntax ?? 'proto2'}";`,
    file.package ? `package ${file.package};` : '',
    ...file.dependency.map((name: string) => `import "${name}";`),
    ...file.messageType.map(messageText),
    ...enumsText(file.enumType),
  ].join('\n');
}
