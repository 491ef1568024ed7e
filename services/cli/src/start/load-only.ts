/** Loads are many and short, so they have a bundle without Kafka and the other commands. */
import { addLoad } from '../commands/load/index.ts';
import { run } from '../run.ts';

void run([addLoad]);
