import { createHmac } from 'node:crypto';
import { columnFromValues, valueAt } from '@weir/columns';
import { parseConfig } from '@weir/config';
import { describe, expect, it } from 'vitest';
import { compileExpression } from '../src/compile.ts';
import { fieldScope } from '../src/scope.ts';
import { evaluate } from './evaluate.ts';

const KEY = String.raw`hunter', "2\n) -- $& \ '' r`;
const STRING = { kind: 'string' } as const;
const hmac = (key, text = 'ann') => createHmac('sha256', key).update(text).digest('hex');

function pipelineWith(settings, env = {}) {
  const pipeline = { name: 'p', table: { location: 't' }, ...settings };
  return parseConfig(JSON.stringify({ pipelines: [pipeline] }), { env: { KEY, ...env } }).pipelines[0];
}

/** The value for `email` 'ann', and the text that Weir may repeat. */
function configured(filter, env = {}) {
  const { text, secrets } = pipelineWith({ filter }, env).filter;
  const scope = fieldScope([{ name: 'email', type: STRING, nullable: true }], () => 0);
  const expression = compileExpression(text, scope, { timeZone: 'UTC', label: 'c', secrets });
  const column = expression.evaluate([columnFromValues(STRING, ['ann'])], 1, () => {});
  return { text, value: valueAt(column, 0) };
}

function mistakeOf(attempt) {
  try {
    attempt();
  } catch (error) {
    return `${error.message} ${error.hint}`;
  }
  throw new Error('There was no mistake');
}

describe('hmac_sha256', () => {
  it('gives the digest in hexadecimal, and null for null', () => {
    const { values } = evaluate("hmac_sha256(x'0bff', s)", { s: ['string', 'é', '', null] });
    const key = Buffer.of(0x0b, 0xff);
    expect(values).toEqual([hmac(key, 'é'), hmac(key, ''), null]);
  });

  it.each([
    ["hmac_sha256('${KEY}', email)", hmac(KEY)],
    ['HMAC_SHA256 ( "${KEY}", email)', hmac(KEY)],
    ["hmac_sha256(r'\\n${KEY}', email)", hmac(`\\n${KEY}`)],
    ['hmac_sha256(${KEY}, ${FIELD})', hmac(KEY)],
    ["hmac_sha256('it''s ${KEY}${KEY}', email)", hmac(`it's ${KEY}${KEY}`)],
    ["hmac_sha256(concat(email, '${KEY}'), email)", hmac(`ann${KEY}`)],
    ["hmac_sha256(unbase64('hunterAA'), email)", hmac(Buffer.from('hunterAA', 'base64'))],
    ["hmac_sha256(x'${HEX}', email)", hmac('hunter')],
    ["hmac_sha256(email, '${KEY}')", hmac('ann', KEY)],
    [
      "-- it's not hmac_sha256('${KEY}', x)\nleft(hmac_sha256('hunter', email), ${N})",
      hmac('hunter').slice(0, 8),
    ],
    ['${WHOLE}', hmac('hunter')],
  ])('keeps its key out of the text: %s', (filter, digest) => {
    const env = { FIELD: 'email', HEX: '68756e746572', N: '8', WHOLE: "hmac_sha256('hunter', email)" };
    const { text, value } = configured(filter, env);
    expect(value).toBe(digest);
    expect(text).not.toMatch(/hunter|68756e/);
  });

  it.each([
    "hmac_sha256('${KEY}', emial)",
    "hmac_sha256('${KEY}' email)",
    "hmac_sha256(email '${KEY}')",
    "hmac_sha256('${KEY}, email)",
    "hmac_sha256(${KEY}', email)",
    "hmac_sha256 '${KEY}', email",
    "hmac_sha265('${KEY}', email)",
    "hamc_sha256('hunter', email)",
    "concat('a, hmac_sha256('${KEY}', email))",
    "hmac_sha256(x'${KEY}', email)",
    "hmac_sha256('${KEY}', email) = 'open",
  ])('keeps it out of the mistake in %s', (filter) => {
    const mistake = mistakeOf(() => configured(filter));
    expect(mistake).toContain('at character');
    expect(mistake).not.toContain('hunter');
  });

  it('keeps it out of other settings', () => {
    const call = "hmac_sha256('${KEY}', email)";
    const table = { location: 't', properties: { 'delta.constraints.c': `${call} = h` } };
    expect(mistakeOf(() => pipelineWith({ table }))).toContain('cannot hold a key');
    const { columns } = pipelineWith({ table: { location: 't', columns: { h: call } } }).table;
    expect(columns[0].type.text).not.toContain('hunter');
  });

  it('has another text for another key, so that the ledger sees a change', () => {
    const textWith = (key) => configured("hmac_sha256('${KEY}', email)", { KEY: key }).text;
    expect(textWith('one')).toBe(textWith('one'));
    expect(textWith('one')).not.toBe(textWith('two'));
  });

  it('leaves the references of other expressions as they were', () => {
    const { filter } = pipelineWith({ filter: "hmac IN ('${LIST}', 'sha256')" }, { LIST: "a', 'b" });
    expect(filter.text).toBe("hmac IN ('a', 'b', 'sha256')");
  });
});
