import type { TestProject } from 'vitest/node';
import { isolateEnvironment } from '../../tools/stack/credentials.ts';
import { findRunningStack, openStack } from '../../tools/stack/stack.ts';

export default async function provideStack(project: TestProject): Promise<() => Promise<void>> {
  isolateEnvironment();
  const { stack, close } = await openStack(await findRunningStack());
  project.provide('stack', stack);
  return close;
}
