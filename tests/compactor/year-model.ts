/**
 * A year of 10-second commits, as a list of files. The compactor's real planner decides every rewrite, each five
 * minutes, under default settings. Rows are only counted, and a file's size comes from real files of like length.
 */
import { offsetEntry, partitionEntry } from '@weir/ledger';
import { SealState } from '@weir/maintenance';
import { DATA_TIME_TAG, dataTimeOf, tierOf, totalBytes, Z_ORDER_TAG } from '@weir/table';

export const COMMIT_MS = 10_000;
export const COMMITS_PER_PASS = 30;
const PASSES = (365 * 86_400_000) / (COMMITS_PER_PASS * COMMIT_MS);
const KEY_SPACE = 2 ** 50;

/** `inserts` and `updates` are rows in each commit. Keys are random, and an update hits any row. */
export function modelYear({ settings, snapshot, sizeOf, firstRows = 0, inserts, updates = 0 }) {
  const partition = { topic: 'events', partition: 0 };
  const txns = new Map([[offsetEntry('p0', partition), 0n]]);
  const table = Object.create(snapshot, { txns: { value: txns } });
  const { targetFileSizeBytes } = settings.compaction;
  const unsealedMs = settings.sealing.sealAfterMs - COMMIT_MS;
  const rowCounts = new Map();
  let [nowMs, serial, liveRows] = [0, 0, firstRows];
  const fileOf = (rows, more = {}) => {
    const file = {
      path: String(serial++),
      size: sizeOf(rows),
      modificationTime: nowMs,
      rows,
      min: 0,
      max: KEY_SPACE,
      ...more,
    };
    rowCounts.set(file.path, rows);
    return file;
  };
  const rewrite = (group, zOrderBy) => {
    const rows = group.reduce((sum, { path }) => sum + rowCounts.get(path), 0);
    const count = Math.ceil((zOrderBy.length > 0 ? totalBytes(group) : sizeOf(rows)) / targetFileSizeBytes);
    const share = zOrderBy.length > 0 ? 1 / count : Math.min(1, targetFileSizeBytes / sizeOf(rows));
    const [least, most] = [
      Math.min(...group.map(({ min }) => min)),
      Math.max(...group.map(({ max }) => max)),
    ];
    const tags = {
      [DATA_TIME_TAG]: String(Math.max(...group.map(dataTimeOf))),
      'weir.tier': String(Math.max(...group.map(tierOf)) + Number(group.length > 1)),
      [Z_ORDER_TAG]: JSON.stringify(zOrderBy),
    };
    return Array.from({ length: count }, (_, cell) => {
      const [min, max] = [cell, cell + 1].map((at) => Math.floor(least + ((most - least) * at) / count));
      const stats = JSON.stringify({ minValues: { id: min }, maxValues: { id: max - 1 } });
      return fileOf(rows * Math.min(share, 1 - cell * share), { tags, min, max, stats });
    });
  };

  let files = firstRows > 0 ? [fileOf(firstRows)] : [];
  const bytes = { ingested: totalBytes(files), rewritten: 0 };
  let mostSpareFiles = 0;
  for (let pass = 0; pass < PASSES; pass++) {
    const surviving = updates && (1 - updates / liveRows) ** COMMITS_PER_PASS;
    for (const file of updates ? files : []) {
      rowCounts.set(file.path, rowCounts.get(file.path) * surviving);
      file.deletionVector = { cardinality: file.rows - rowCounts.get(file.path) };
    }
    for (let commit = 0; commit < COMMITS_PER_PASS; commit++, nowMs += COMMIT_MS) {
      files.push(fileOf(inserts + updates));
      bytes.ingested += files.at(-1).size;
      liveRows += inserts;
    }
    txns.set(partitionEntry('p0', partition, 'time'), BigInt(nowMs));
    const { groups, zOrderBy } = new SealState(settings, table, nowMs).optimizing();
    // Of the files that are far from sealed, the newest stands for all, for speed.
    const shown = files.filter(
      (file) =>
        file.tags ||
        file.modificationTime < nowMs - unsealedMs ||
        file.modificationTime === nowMs - COMMIT_MS,
    );
    for (const group of groups({ values: {}, files: shown }, { rowCounts })) {
      const written = rewrite(group, zOrderBy);
      bytes.rewritten += totalBytes(written);
      for (const file of group) {
        rowCounts.delete(file.path);
        file.isGone = true;
      }
      files = files.filter(({ isGone }) => !isGone).concat(written);
    }
    mostSpareFiles = Math.max(
      mostSpareFiles,
      files.length - Math.ceil(totalBytes(files) / (targetFileSizeBytes / 2)),
    );
  }
  return {
    liveFiles: files.length,
    unsealedFiles: files.filter((file) => !file.tags).length,
    tableMiB: Math.round(totalBytes(files) / 2 ** 20),
    /** The most files, at any time, beyond one for each half of the target size. */
    mostSpareFiles,
    writtenPerIngested: Number(((bytes.ingested + bytes.rewritten) / bytes.ingested).toFixed(2)),
  };
}
