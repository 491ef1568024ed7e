/** One process's way to the bucket: slow, and as unreliable as the `ObjectStore` contract allows. */
import { WeirError } from '@weir/runtime';
import type { ByteRange, DeleteFailure, ObjectInfo, ObjectStore } from '@weir/store';
import { TABLE_LOCATION } from './bucket.ts';
import type { SimulatedProcess } from './simulated-process.ts';
import type { World } from './world.ts';

export interface StoreRequest {
  readonly verb: 'GET' | 'HEAD' | 'LIST' | 'PUT' | 'CREATE' | 'DELETE';
  /** Within the table. For a listing its prefix, and for a deletion the first key. */
  readonly key: string;
}

/** Springs once, on the next matching request of any process. */
export interface Trap {
  /** `before`: the request has not left the process. `after`: it has taken effect, and the reply is on its way. */
  readonly moment: 'before' | 'after';
  matches(request: StoreRequest, process: SimulatedProcess): boolean;
  spring(process: SimulatedProcess): void;
}

type Fault = 'throttled' | 'HTTP 409' | 'reply lost' | 'lands late';

const READ_FAULTS: readonly Fault[] = ['throttled', 'reply lost'];
const FAULTS: Record<StoreRequest['verb'], readonly Fault[]> = {
  GET: READ_FAULTS,
  HEAD: READ_FAULTS,
  LIST: READ_FAULTS,
  PUT: [...READ_FAULTS, 'lands late'],
  DELETE: [...READ_FAULTS, 'lands late'],
  CREATE: [...READ_FAULTS, 'lands late', 'HTTP 409'],
};

export class ProcessStore implements ObjectStore {
  /** Empty, or with its trailing slash. */
  private readonly folder: string;

  constructor(
    private readonly process: SimulatedProcess,
    readonly location: string,
  ) {
    this.folder = `${location}/`.slice(TABLE_LOCATION.length + 1);
  }

  get(name: string, range?: ByteRange): Promise<Uint8Array | undefined> {
    const key = this.folder + name;
    return this.send({ verb: 'GET', key }, () => this.process.world.bucket.store.get(key, range));
  }

  async head(name: string): Promise<ObjectInfo | undefined> {
    const key = this.folder + name;
    const found = await this.send({ verb: 'HEAD', key }, () => this.process.world.bucket.store.head(key));
    return found && { ...found, key: name };
  }

  put(name: string, bytes: Uint8Array): Promise<void> {
    const key = this.folder + name;
    return this.send({ verb: 'PUT', key }, () => this.process.world.bucket.put(this.process, key, bytes));
  }

  create(name: string, bytes: Uint8Array): Promise<'created' | 'exists'> {
    const key = this.folder + name;
    const { bucket } = this.process.world;
    return this.send({ verb: 'CREATE', key }, () => bucket.create(this.process, key, bytes));
  }

  async *list(prefix: string, startAfter?: string): AsyncIterable<ObjectInfo> {
    const request = { verb: 'LIST', key: this.folder + prefix } as const;
    yield* await this.send(request, () => this.process.world.bucket.list(this.folder, prefix, startAfter));
  }

  folders(): Promise<string[]> {
    const { bucket } = this.process.world;
    return this.send({ verb: 'LIST', key: this.folder }, () => bucket.storeAt(this.folder).folders());
  }

  delete(names: readonly string[]): Promise<DeleteFailure[]> {
    const { bucket, dice, weather } = this.process.world;
    return this.send({ verb: 'DELETE', key: this.folder + names[0] }, async () => {
      const failed = names.filter(() => dice.chance(weather.storeFaultRate));
      const keys = names.filter((name) => !failed.includes(name)).map((name) => this.folder + name);
      await bucket.delete(this.process, keys);
      return failed.map((key) => ({ key, reason: 'InternalError' }));
    });
  }

  child(folder: string): ObjectStore {
    return new ProcessStore(this.process, `${this.location}/${folder.replace(/\/+$/, '')}`);
  }

  private send<T>(request: StoreRequest, effect: () => Promise<T>): Promise<T> {
    return sendRequest(this.process, request, effect);
  }
}

export function sendRequest<T>(
  process: SimulatedProcess,
  request: StoreRequest,
  effect: () => Promise<T>,
): Promise<T> {
  const { world } = process;
  world.requestCounts[request.verb]++;
  springTrap(process, 'before', request);
  const fault = faultOf(world, request);
  const land = async (): Promise<T> => {
    const result = await effect();
    if (world.isTracing) process.trace(`${request.verb} ${request.key}${describe(result)}`);
    springTrap(process, 'after', request);
    return result;
  };
  return process.roundTrip(world.weather.storeLatencyMs, async () => {
    if (fault === undefined) return land();
    world.count(`store: ${fault}`);
    process.trace(`${request.verb} ${request.key}: ${fault}`);
    if (fault === 'reply lost') await land();
    if (fault === 'lands late') world.scheduler.after(world.dice.between(1, 15_000), land);
    throw new WeirError('transient', 'store_unavailable', `Cannot ${request.verb} ${request.key}: ${fault}`);
  });
}

function faultOf({ weather, dice }: World, { verb, key }: StoreRequest): Fault | undefined {
  if (weather.throttledPrefixes.some((prefix) => key.startsWith(prefix))) return 'throttled';
  // Claims are few, and the most can go wrong with them.
  return dice.chance(weather.storeFaultRate * (verb === 'CREATE' ? 3 : 1))
    ? dice.pick(FAULTS[verb])
    : undefined;
}

function springTrap(process: SimulatedProcess, moment: Trap['moment'], request: StoreRequest): void {
  const { traps } = process.world;
  if (!process.isAlive) return;
  const index = traps.findIndex((trap) => trap.moment === moment && trap.matches(request, process));
  if (index >= 0) traps.splice(index, 1)[0]!.spring(process);
}

function describe(result: unknown): string {
  if (typeof result === 'string') return `: ${result}`;
  return Array.isArray(result) && result.length > 0 ? ` (${result.length})` : '';
}
