import type { Fleet } from '../fleet.ts';
import type { World } from '../world/world.ts';

/** Something that happens to a run. Each seed leaves some operations out, which lets the others go deeper. */
export interface Operation {
  readonly name: string;
  /** How often it is drawn, beside the others. */
  readonly weight: number;
  /** Returns at once: what takes time is a process or a timer. */
  start(world: World, fleet: Fleet): void;
}
