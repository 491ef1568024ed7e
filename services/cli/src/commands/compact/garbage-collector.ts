import { setFlagsFromString } from 'node:v8';

/**
 * A rewrite makes many short-lived objects and keeps few. Collecting them on several threads costs more CPU than
 * it saves time, which a sidecar with a share of one core cannot afford.
 */
export function tuneGarbageCollector(): void {
  setFlagsFromString('--no-parallel-scavenge');
  setFlagsFromString('--semi-space-growth-factor=16');
}
