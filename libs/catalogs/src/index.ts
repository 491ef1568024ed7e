export { GlueRegistry } from './glue-registry.ts';
export { Registration } from './registration.ts';
export { type CatalogStatus, TableEntry } from './table-entry.ts';
