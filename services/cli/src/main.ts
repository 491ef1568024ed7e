#!/usr/bin/env node
/** Only starts one of the bundles beside it. It is compiled afresh on every run, so it imports little. */
import { runBundle } from './start/code-cache.ts';
import { tuneEngine } from './start/engine-tuning.ts';
import { profileFor } from './start/profiles.ts';

const profile = profileFor(process.argv.slice(2));
tuneEngine(profile.flags);
runBundle(import.meta.dirname, profile, process.env.WEIR_WRITE_CODE_CACHE === '1');
