/** A lock that keeps Weir's other processes from changing a table. It is kept in table properties. */

import { hasCode, WeirError } from '@weir/runtime';
import type { Definition } from './definition.ts';

export const LOCK_PROPERTIES = {
  owner: 'weir.lock.owner',
  reason: 'weir.lock.reason',
  until: 'weir.lock.until',
} as const;

export interface MaintenanceLock {
  readonly owner: string;
  readonly reason: string;
  /** Undefined if it holds until it is released. */
  readonly untilMs: number | undefined;
}

/** An end that cannot be read never comes. */
export function activeLock({ properties }: Definition, nowMs: number): MaintenanceLock | undefined {
  const owner = properties[LOCK_PROPERTIES.owner];
  const untilMs = Date.parse(properties[LOCK_PROPERTIES.until] ?? '');
  if (owner === undefined || untilMs <= nowMs) return undefined;
  const reason = properties[LOCK_PROPERTIES.reason] ?? 'no reason given';
  return { owner, reason, untilMs: Number.isNaN(untilMs) ? undefined : untilMs };
}

export function lockedError(location: string, { owner, reason, untilMs }: MaintenanceLock): WeirError {
  const until = untilMs === undefined ? '' : ` until ${new Date(untilMs).toISOString()}`;
  return new WeirError('stop', 'table_locked', `${location} is locked by ${owner}${until}: ${reason}`, {
    hint: `When that work is done: weir table unlock ${location}`,
  });
}

export function isLockedError(error: unknown): error is WeirError {
  return hasCode(error, 'table_locked');
}
