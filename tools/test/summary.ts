import { relative } from 'node:path';
import { splitMissingNote } from '../stack/missing-note.ts';
import { ROOT } from '../stack/paths.ts';

/** The part of vitest's JSON report that is used here. */
export interface TestFile {
  readonly name: string;
  readonly status: string;
  readonly assertionResults: readonly {
    readonly ancestorTitles: readonly string[];
    readonly title: string;
    readonly status: string;
  }[];
}

export interface Run {
  readonly files: readonly TestFile[];
  readonly vitestSucceeded: boolean;
  /** Lint, types and import directions. */
  readonly failedChecks: readonly string[];
  /** Whether a suite that lacks a prerequisite is a failure. */
  readonly requireEverySuite: boolean;
}

export interface Summary {
  readonly text: string;
  readonly succeeded: boolean;
}

export function summarize({ files, vitestSucceeded, failedChecks, requireEverySuite }: Run): Summary {
  let passed = 0;
  const failed: string[] = [];
  const skipped: string[] = [];
  const lacking: string[] = [];
  const advice = new Set<string>();

  for (const file of files) {
    const path = relative(ROOT, file.name);
    const failedBefore = failed.length;
    for (const { ancestorTitles, title, status } of file.assertionResults) {
      const name = [path, ...ancestorTitles, title].join(' > ');
      const { suiteName, reason } = splitMissingNote([path, ...ancestorTitles].join(' > '));
      if (status === 'passed') passed++;
      else if (status === 'failed') failed.push(name);
      else if (reason === undefined) skipped.push(name);
      else {
        lacking.push(suiteName);
        for (const line of reason.split('\n')) advice.add(line);
      }
    }
    if (file.status === 'failed' && failed.length === failedBefore) failed.push(`${path}, outside its tests`);
  }
  if (!vitestSucceeded && failed.length === 0) failed.push('vitest, outside any test file');
  failed.push(...failedChecks);

  const failures = failed.length + (requireEverySuite ? lacking.length : 0);
  const skips = skipped.length + (requireEverySuite ? 0 : lacking.length);
  const lines = [
    ...section('Skipped:', skipped),
    ...section(
      `Skipped for a missing prerequisite${requireEverySuite ? ', which fails under CI' : ''}:`,
      lacking,
    ),
    ...section('To run those:', [...advice]),
    ...section('Failed:', failed),
    `${passed} passed, ${failures} failed, ${skips} skipped`,
  ];
  return { text: lines.join('\n'), succeeded: failures === 0 };
}

function section(heading: string, items: readonly string[]): string[] {
  return items.length === 0 ? [] : [heading, ...items.map((item) => `  ${item}`), ''];
}
