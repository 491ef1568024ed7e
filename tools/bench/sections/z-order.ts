import type { Section } from '../bench.ts';
import { formatNumber } from '../comparison.ts';
import { askSmallFiles, makeSmallFiles, measureCompaction, weirCompact } from '../small-files.ts';

const MIB = 2 ** 20;
const FILES = 2000;
const Z_ORDER_BY = ['user_id', 'product_id'];
/** The target size is chosen to give about this many. */
const CLUSTERED_FILES = 24;

/** What clustering on two columns costs, and how many files it lets a reader skip. */
export const zOrder: Section = {
  name: 'z-order',

  async run(bench) {
    const rowsPerFile = Math.ceil(bench.records / 2 / FILES);
    const table = await makeSmallFiles(bench, 'clustered', { files: FILES, rowsPerFile });
    console.error('Z-ordering');
    const settings = { zOrderBy: Z_ORDER_BY, targetFileSize: Math.round(table.bytes / CLUSTERED_FILES) };
    const sample = await measureCompaction(bench, table, await weirCompact(bench, table.location, settings));
    const shares = await askSmallFiles<number[]>(bench, 'skipping', table.location, Z_ORDER_BY);
    const skipped = Z_ORDER_BY.map((column, at) => `${formatNumber(100 * shares[at]!)}% on ${column}`);
    console.log(`
Z-order of ${formatNumber(FILES)} files, ${formatNumber(table.bytes / MIB)} MiB: ${sample.files} files in ${formatNumber(sample.cpuSeconds, 2)} CPU seconds and ${formatNumber(sample.peakRssBytes / MIB)} MiB.
By their statistics, the worst point filter skips ${skipped.join(' and ')}.`);
  },
};
