import { defaultExclude, defineConfig } from 'vitest/config';

/** These collect garbage many times, and each time costs by all that other files have left in the process. */
const HEAP_TESTS = [
  'libs/operations/test/dead-letters.test.ts',
  'libs/runtime/test/heap-keeper.test.ts',
  'services/ingester/test/large-records.test.ts',
];

export default defineConfig({
  resolve: { tsconfigPaths: true },
  test: {
    // The default leaves one core idle, which on a small machine is half of them.
    maxWorkers: '100%',
    // Importing the workspace afresh for each file would take a sixth of the run.
    isolate: false,
    setupFiles: ['tests/support/setup-file.ts'],
    testTimeout: 60_000,
    hookTimeout: 120_000,
    projects: [
      {
        extends: true,
        test: {
          name: 'unit',
          include: ['{libs,services}/*/test/**/*.test.ts', 'tools/**/*.test.ts'],
          exclude: [...defaultExclude, ...HEAP_TESTS],
        },
      },
      { extends: true, test: { name: 'unit-heap', include: HEAP_TESTS, isolate: true } },
      {
        extends: true,
        test: {
          name: 'e2e',
          include: ['tests/**/*.test.ts'],
          globalSetup: ['tests/support/global-setup.ts'],
          testTimeout: 180_000,
          hookTimeout: 180_000,
        },
      },
    ],
  },
});
