import { writeFileSync } from 'node:fs';
import { editorSchema } from '@weir/config';

writeFileSync(
  new URL('../../weir.schema.json', import.meta.url),
  `${JSON.stringify(editorSchema(), null, 2)}\n`,
);
