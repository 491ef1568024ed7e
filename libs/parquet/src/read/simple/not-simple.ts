/** Hands a read over to the general decoder. */
export class NotSimple extends Error {}

export function need(condition: unknown): asserts condition {
  if (!condition) throw new NotSimple();
}

/** For a library's call, whose error the general decoder will put in its own words. */
export function orNotSimple<T>(attempt: () => T): T {
  try {
    return attempt();
  } catch {
    throw new NotSimple();
  }
}
