import { type FieldPath, isSameName } from '@weir/columns';
import { WeirError } from '@weir/runtime';
import { type DataFile, type FileReader, keyOfPath } from '@weir/table';
import { parquetMetadataAsync, parquetSchema, type SchemaTree } from 'hyparquet';

const FOOTER_GUESS_BYTES = 64 << 10;

/** Whether the file's footer lists any of these fields, by physical names. In doubt, it does. */
export async function storesAny(
  reader: FileReader,
  file: DataFile,
  paths: readonly FieldPath[],
): Promise<boolean> {
  const slice = async (start: number, end: number = file.size): Promise<ArrayBuffer> =>
    new Uint8Array((await reader.get(keyOfPath(reader, file.path), { start, end })) ?? []).buffer;
  try {
    const footer = await parquetMetadataAsync(
      { byteLength: file.size, slice },
      { initialFetchSize: FOOTER_GUESS_BYTES },
    );
    const { children } = parquetSchema(footer);
    return paths.some((path) =>
      children.some((node) => isSameName(node.element.name, path[0]) && leadsTo(node, path)),
    );
  } catch (error) {
    // The rewrite reads the same footer, and says what is wrong with it.
    if (error instanceof WeirError) throw error;
    return true;
  }
}

/** Lists and maps add levels, whose names differ from writer to writer, so any level may be skipped. */
function leadsTo({ element, children }: SchemaTree, path: FieldPath): boolean {
  const rest = isSameName(element.name, path[0]) ? path.slice(1) : path;
  return rest.length === 0 || children.some((child) => leadsTo(child, rest));
}
