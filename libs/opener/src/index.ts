export { formatNamed, loadFormat, reviveDefinition } from './formats.ts';
export { Opener } from './opener.ts';
export { canonicalLocation, pipelinesAt } from './pipelines-at.ts';
export { Publishing } from './publishing.ts';
