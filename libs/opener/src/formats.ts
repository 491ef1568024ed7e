/** The formats that Weir knows. Iceberg's code is loaded only where a table needs it. */
import type { TableConfig } from '@weir/config';
import { delta } from '@weir/delta';
import type { Definition, PlainDefinition, TableFormat } from '@weir/table';

type Iceberg = typeof import('@weir/iceberg');

let loaded: Iceberg | undefined;

/** Precedes the other calls here for that format. The name may be in any letter case. */
export async function loadFormat(name: string): Promise<void> {
  if (name.toLowerCase() === 'iceberg') loaded ??= await import('@weir/iceberg');
}

export function icebergCode(): Iceberg {
  if (!loaded) throw new Error('Iceberg is used before loadFormat');
  return loaded;
}

export function formatNamed(name: TableConfig['format']): TableFormat {
  return name === 'iceberg' ? icebergCode().iceberg : delta;
}

/** For a definition that has crossed from another thread. */
export function reviveDefinition(plain: PlainDefinition): Definition {
  return formatNamed(plain.format.toLowerCase() as TableConfig['format']).revive(plain);
}
