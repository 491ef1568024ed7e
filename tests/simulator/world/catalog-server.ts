/** An Iceberg REST catalog that keeps its metadata files in the bucket. The way to it is as unreliable as the store's. */
import type { HttpReply, HttpRequest } from '@weir/runtime';
import type { ObjectStore } from '@weir/store';
import { MemoryCatalog } from '../../../libs/iceberg/test/memory-catalog.ts';
import { TABLE_LOCATION } from './bucket.ts';
import { sendRequest } from './process-store.ts';
import type { SimulatedProcess } from './simulated-process.ts';
import type { World } from './world.ts';

export const CATALOG_URI = 'http://catalog.invalid';
export const TABLE_NAME = 'lake.events';

export class CatalogServer {
  private server: MemoryCatalog | undefined;
  private sender: SimulatedProcess | undefined;

  constructor(private readonly world: World) {}

  /** Traps and throttling see a request to a table as one for the key `metadata/catalog` of its folder. */
  send(process: SimulatedProcess, request: HttpRequest): Promise<HttpReply> {
    const { world } = this;
    const { dice, weather } = world;
    const { pathname } = request.url;
    const isCommit = request.body !== undefined && pathname.includes('/tables/');
    const key = `${pathname.endsWith('_dead_letters') ? '_dead_letters/' : ''}metadata/catalog`;
    const verb = isCommit ? 'CREATE' : request.body === undefined ? 'GET' : 'PUT';
    return sendRequest(process, { verb, key }, async () => {
      const reply = await this.serve(process, request);
      if (!isCommit || !dice.chance(weather.storeFaultRate * 2)) return reply;
      // A gateway has lost the reply. It says so, or sends the request again, which is then refused.
      const fault = dice.pick(['HTTP 503 after the commit', 'sent twice']);
      world.count(`catalog: ${fault}`);
      process.trace(`${verb} ${key}: ${fault}`);
      return fault === 'sent twice' ? this.serve(process, request) : { status: 503, body: {} };
    });
  }

  private serve(process: SimulatedProcess, request: HttpRequest): Promise<HttpReply> {
    const { scheduler, dice } = this.world;
    this.server ??= new MemoryCatalog(scheduler.clock(0), dice.fork(), (location) => this.storeAt(location));
    this.sender = process;
    return this.server.send(request);
  }

  /** What the catalog writes counts as written by the process that asked. */
  private storeAt(location: string): ObjectStore {
    const { bucket } = this.world;
    const folder = `${location}/`.slice(TABLE_LOCATION.length + 1);
    return {
      put: (key: string, bytes: Uint8Array) => bucket.put(this.sender!, folder + key, bytes),
      delete: (keys: readonly string[]) =>
        bucket.delete(
          this.sender!,
          keys.map((key) => folder + key),
        ),
    } as unknown as ObjectStore;
  }
}
