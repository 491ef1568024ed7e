/** The sidecar has a bundle with nothing of Kafka's client in it. */
import { addCompact } from '../commands/compact/index.ts';
import { run } from '../run.ts';

void run([addCompact]);
