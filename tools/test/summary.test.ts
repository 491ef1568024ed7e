import { join } from 'node:path';
import { expect, it } from 'vitest';
import { withMissingNote } from '../stack/missing-note.ts';
import { ROOT } from '../stack/paths.ts';
import { summarize } from './summary.ts';

const file = (status, ...assertionResults) => ({ name: join(ROOT, 'a.test.ts'), status, assertionResults });
const test = (status, suite = 'suite') => ({ ancestorTitles: [suite], title: 'test', status });
const clean = { files: [], vitestSucceeded: true, failedChecks: [], requireEverySuite: false };

it('lists a suite that lacks a prerequisite, and fails for it only under CI', () => {
  const files = [file('passed', test('passed'), test('skipped', withMissingNote('chaos', 'Install Maven')))];
  const local = summarize({ ...clean, files });
  expect(local.succeeded).toBe(true);
  expect(local.text).toMatch(/a\.test\.ts > chaos\n.*Install Maven.*\n1 passed, 0 failed, 1 skipped$/s);
  const ci = summarize({ ...clean, files, requireEverySuite: true });
  expect(ci.succeeded).toBe(false);
  expect(ci.text).toMatch(/\n1 passed, 1 failed, 0 skipped$/);
});

it('only reports any other skip, under CI too', () => {
  const summary = summarize({ ...clean, files: [file('passed', test('skipped'))], requireEverySuite: true });
  expect(summary).toEqual({
    succeeded: true,
    text: 'Skipped:\n  a.test.ts > suite > test\n\n0 passed, 0 failed, 1 skipped',
  });
});

it.each([
  ['a test', { files: [file('failed', test('failed'))], vitestSucceeded: false }],
  ['a file that does not load', { files: [file('failed')], vitestSucceeded: false }],
  ['an unhandled error', { vitestSucceeded: false }],
  ['a check', { failedChecks: ['lint'] }],
])('counts %s as one failure', (_name, run) => {
  const summary = summarize({ ...clean, ...run });
  expect(summary.succeeded).toBe(false);
  expect(summary.text).toMatch(/\n0 passed, 1 failed, 0 skipped$/);
});
