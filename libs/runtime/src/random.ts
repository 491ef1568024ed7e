import { randomUUID } from 'node:crypto';

/** The only source of randomness for core code, so that a seed can replay a run. */
export interface Random {
  /** Uniform in [0, 1). */
  fraction(): number;
  uuid(): string;
}

export const systemRandom: Random = {
  fraction: (): number => Math.random(),
  uuid: (): string => randomUUID(),
};
