import protobuf from 'protobufjs';
import { expect, it } from 'vitest';
import { ProtoFile } from '../../libs/formats/src/protobuf/proto-file.ts';
import { IMPLIED_FILES } from '../../libs/formats/src/protobuf/proto-text.ts';
import { describeWith, runPython } from '../support/index.ts';

describeWith(['python'], "Google's common types", () => {
  it('are built in, just as Google defines them', async () => {
    const files = await runPython(`
      from pathlib import Path
      from google.type import money_pb2
      result = {f"google/type/{path.name}": path.read_text() for path in Path(money_pb2.__file__).parent.glob("*.proto")}
    `);
    const typesIn = (text) =>
      protobuf.parse(text, { keepCase: true }).root.lookup('google.type').toJSON().nested;
    expect(Object.keys(files).length).toBeGreaterThan(15);
    for (const [name, text] of Object.entries(files)) {
      expect(typesIn(IMPLIED_FILES.get(name)), name).toEqual(typesIn(text));
      const user = `syntax = "proto3"; import "${name}"; message M { google.type.${Object.keys(typesIn(text))[0]} v = 1; }`;
      expect(new ProtoFile({ text: user, references: [], label: name }).named('M').fields).toHaveLength(1);
    }
  });
});
