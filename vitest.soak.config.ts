import { defineConfig } from 'vitest/config';

export default defineConfig({
  resolve: { tsconfigPaths: true },
  test: {
    include: ['tests/soak/**/*.soak.ts'],
    globalSetup: ['tests/support/global-setup.ts'],
    setupFiles: ['tests/support/setup-file.ts'],
    // Some measure memory or idle CPU, so each has the machine to itself.
    fileParallelism: false,
    testTimeout: 3_600_000,
    hookTimeout: 900_000,
  },
});
