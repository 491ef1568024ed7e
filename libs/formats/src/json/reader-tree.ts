import type {
  BytesBuilder,
  ColumnBuilder,
  ListBuilder,
  MapBuilder,
  StructBuilder,
  TimeZone,
} from '@weir/columns';
import { type Claims, claimsOfAnyField, claimsOfElement, claimsOfField, foldCase } from '../claims.ts';
import type { DecodeInput } from '../record-decoder.ts';
import { ListReader, MapReader } from './collection-readers.ts';
import { BinaryReader, JsonTextReader, StringReader } from './leaf-readers.ts';
import { PathReader, StructReader } from './object-readers.ts';
import { ScalarReader } from './scalar-reader.ts';
import { type Place, SharedReader, type ValueReader } from './value-reader.ts';

export interface Target {
  readonly input: DecodeInput;
  readonly builder: ColumnBuilder;
}

/** The reader for a place, given the targets whose paths end at it or lead through it. */
export function readerOfPlace(targets: readonly Target[], place: Place, zone: TimeZone): ValueReader {
  const readers: ValueReader[] = [];
  const deeper = new Map<string, Target[]>();
  for (const target of targets) {
    const { path, type, nullable } = target.input;
    const name = path[place.depth];
    if (name !== undefined) deeper.set(foldCase(name), [...(deeper.get(foldCase(name)) ?? []), target]);
    else if (path.length === 0 && type.kind === 'string') {
      readers.push(new JsonTextReader(target.builder as BytesBuilder, place));
    } else readers.push(readerOfColumn(target.builder, { ...place, nullable }, zone));
  }
  if (deeper.size > 0 || readers.length === 0) {
    const fields = [...deeper.values()].map((group) => {
      const name = group[0]!.input.path[place.depth]!;
      return {
        name,
        reader: readerOfPlace(group, inside(place, claimsOfField(place.claims, name), true), zone),
      };
    });
    readers.push(new PathReader(place, fields));
  }
  return readers.length === 1 ? readers[0]! : new SharedReader(readers);
}

function inside(place: Place, claims: Claims, nullable: boolean): Place {
  return { ...place, depth: place.depth + 1, claims, nullable };
}

function readerOfColumn(builder: ColumnBuilder, place: Place, zone: TimeZone): ValueReader {
  const { type } = builder;
  switch (type.kind) {
    case 'string':
      return new StringReader(builder as BytesBuilder, place);
    case 'binary':
      return new BinaryReader(builder as BytesBuilder, place);
    case 'struct': {
      const struct = builder as StructBuilder;
      const fields = type.fields.map(({ name, nullable }, i) => {
        const own = inside(place, claimsOfField(place.claims, name), nullable);
        return { name, reader: readerOfColumn(struct.children[i]!, own, zone) };
      });
      return new StructReader(struct, place, fields);
    }
    case 'array': {
      const list = builder as ListBuilder;
      const own = inside(place, claimsOfElement(place.claims), type.containsNull);
      return new ListReader(list, place, readerOfColumn(list.elements, own, zone));
    }
    case 'map': {
      const map = builder as MapBuilder;
      const own = inside(place, claimsOfAnyField(place.claims), type.valueContainsNull);
      return new MapReader(map, place, readerOfColumn(map.values, own, zone), zone);
    }
    default:
      return new ScalarReader(builder, place, zone);
  }
}
