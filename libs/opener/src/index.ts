export { defaultFormat, openTable, reviveDefinition } from './open-table.ts';
export { pipelinesAt } from './pipelines-at.ts';
export { Publishing } from './publishing.ts';
