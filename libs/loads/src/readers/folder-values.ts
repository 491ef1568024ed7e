/** Gives every row of a file the values that its folders name, as `region=eu` does. */
import { type ColumnType, type Field, isCanonicalNumber, isNumeric, isSameName } from '@weir/columns';
import { TypeGuess } from '../csv/infer-type.ts';
import type { SourceFile } from '../sources/file-system.ts';
import { type Batch, type FileRows, messagesOf, textsOf } from './messages.ts';
import { type Retype, TEXT } from './retypes.ts';
import type { Wanted } from './wanted.ts';

/** Programs write these names in canonical form, so any other spelling of a number or a date is text. */
function guessOf(name: string, value: string): TypeGuess {
  const isPlain = isCanonicalNumber(value) || /^(true|false|\d{4}-\d\d-\d\d)$/.test(value);
  const guess = new TypeGuess(name);
  guess.add(isPlain ? value : 'text');
  return guess;
}

/** A record's own field comes before the folder's. What is no object is left for the decoder to name. */
function withMembers(text: string, members: ReadonlyMap<string, string>): string {
  if (!text.startsWith('{')) return text;
  const lowerCase = text.toLowerCase();
  const added = [...members].flatMap(([key, member]) =>
    lowerCase.includes(JSON.stringify(key)) && hasMember(text, key) ? [] : member,
  );
  if (added.length === 0) return text;
  return `{${added.join()}${/^\{\s*\}/.test(text) ? '' : ','}${text.slice(1)}`;
}

function hasMember(text: string, key: string): boolean {
  try {
    return Object.keys(JSON.parse(text) as object).some((name) => name.toLowerCase() === key);
  } catch {
    return false;
  }
}

export function withFolderValues(rows: FileRows, file: SourceFile, wanted: Wanted): FileRows {
  const values = [...(file.folderValues ?? [])].filter(
    (entry): entry is [string, string] => entry[1] !== null,
  );
  if (values.length === 0 || wanted.areChangeEvents) return rows;
  const columns = wanted.columnsFor(
    values.map(([name]) => name),
    file.name,
  );
  const fields: Field[] = [...rows.fields];
  const retypes: Retype[] = [...rows.retypes];
  const members = new Map<string, string>();
  for (const [index, { key, types, inferred, newField }] of columns.entries()) {
    const value = values[index]![1];
    if (types.length === 0 && wanted.rejectsUnknown) continue;
    const guess = guessOf(key, value);
    const added = newField?.(guess.type(['point']));
    const ofFile = fields.find(({ name }) => isSameName(name, added?.name));
    if (added && !ofFile) fields.push(added);
    const column = inferred ?? ofFile ?? added;
    const wider = column ? guess.widerTypes(column.type, ['point']) : [];
    if (wider.length > 0) retypes.push({ path: [column!.name], types: wider });
    const type: ColumnType = column?.type ?? TEXT;
    const json = isNumeric(type) || type.kind === 'boolean' ? value : JSON.stringify(value);
    members.set(key.toLowerCase(), `${JSON.stringify(key)}:${json}`);
  }
  async function* batches(): AsyncGenerator<Batch> {
    for await (const { messages, unread } of rows.batches) {
      const texts = textsOf(messages).map((text) => withMembers(text, members));
      yield { messages: messagesOf(texts, messages.lines), unread };
    }
  }
  return { ...rows, fields, retypes, batches: batches() };
}
