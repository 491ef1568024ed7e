/** Some catalogs check a commit's requirements and then apply it in a second step. Two commits to those can both win. */
import { isTransient, WeirError } from '@weir/runtime';
import { snapshotWithId } from '../format/metadata.ts';
import type { IcebergVersion } from '../iceberg-version.ts';
import type { CommitContext } from './committer.ts';
import { UpdateBuilder } from './update-builder.ts';

const RACERS = 6;
const MAX_RACES = 5;

/** Races empty snapshots on one parent, and sends one more afterwards. A probe that passes is no proof. */
export async function assertAtomicCatalog(context: CommitContext, first: IcebergVersion): Promise<void> {
  const { state, manifests } = context;
  const { catalog } = state;
  // A race that another process wins shows little, but each one lost shows that requirements are checked.
  for (let parent = first, races = 0; !parent.parts.record?.isProbed && races < MAX_RACES; races++) {
    const racers = Array.from(
      { length: RACERS + 1 },
      () => new UpdateBuilder(context, { operation: 'CHECK CATALOG' }, undefined, false),
    );
    const winners = await manifests.retry(async () => {
      const updates = await Promise.all(racers.map((racer) => racer.build(parent)));
      // Only a reply counts, so a commit whose reply was lost is never a second winner.
      const wins = async (index: number): Promise<boolean | WeirError> => {
        try {
          const reply = await catalog.commit(parent.parts.metadata, { ...updates[index]!, expired: [] });
          return reply !== 'conflict' && snapshotWithId(reply, racers[index]!.snapshotId) !== undefined;
        } catch (error) {
          if (isTransient(error)) return error;
          throw error;
        }
      };
      const replies = [
        ...(await Promise.all(racers.slice(1).map((_, index) => wins(index + 1)))),
        await wins(0),
      ];
      if (replies.every((reply) => reply instanceof WeirError)) throw replies[0];
      return replies.filter((reply) => reply === true).length;
    });
    if (winners > 1)
      throw unsafeCatalog(catalog.name, `it let ${winners} commits to the same snapshot succeed`);
    if (winners === 1) return;
    parent = (await state.refresh())!;
  }
}

export function unsafeCatalog(name: string, reason: string): WeirError {
  return new WeirError('stop', 'unsafe_catalog', `The catalog of ${name} could lose commits: ${reason}`, {
    hint: 'Use a catalog whose commits are atomic.',
  });
}
