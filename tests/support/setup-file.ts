import { afterAll } from 'vitest';
import { isolateEnvironment } from '../../tools/stack/credentials.ts';
import { cleanUpFile } from './clean-up.ts';

isolateEnvironment();
afterAll(cleanUpFile);
