import { createHmac } from 'node:crypto';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { configOf, pipelineOf, weir } from '../ingest/pipelines.ts';
import { describeWith, readTable, startWeir, tempFolder } from '../support/index.ts';

const KEY = String.raw`hunter2', "x\n`;
const hmac = (text) => createHmac('sha256', KEY).update(text).digest('hex');

describeWith(['kafka', 'python'], 'the key of hmac_sha256', () => {
  it('reaches no output and no table', async () => {
    const keyFile = join(tempFolder(), 'key');
    writeFileSync(keyFile, `${KEY}\n`);
    const event = (email) => ({ email, body: { id: 7, tags: ['a', 'b'] }, text: '{"id":9007199254740993}' });
    const pipeline = await pipelineOf(['ann', 'bob', 'filtered', 'refused'].map(event), {
      table: {
        columns: {
          hash: { type: 'string', from: `hmac_sha256('\${file:${keyFile}}', email)` },
          tags: { type: 'string', from: "array_join(from_json(body, 'tags array<string>').tags, '+')" },
          json: { type: 'string', from: 'to_json(body)' },
          id: {
            type: 'string',
            from: String.raw`regexp_extract(get_json_object(text, '$.id'), r'\d{4}$', 0)`,
          },
        },
      },
      flush: { interval: '1s' },
      filter: "hmac_sha256('${KEY}', email) <> hmac_sha256('${KEY}', 'filtered')",
      checks: { welcome: "hash <> hmac_sha256('${KEY}', 'refused')" },
    });
    const config = ['-c', configOf(pipeline)];
    const env = { KEY, WEIR_LOG_LEVEL: 'debug' };
    const outputs = [];
    const run = async (...args) => {
      const { stdout, stderr } = await weir([...args, ...config], 0, { env });
      outputs.push(stdout, stderr);
    };

    const ingester = startWeir(['ingest', '--listen', '127.0.0.1:0', ...config], { env });
    const { url } = JSON.parse(await ingester.waitForLine('Serving the status page'));
    await ingester.waitForLine('Committed');
    for (const page of ['/', '/status.json', '/metrics'])
      outputs.push(await (await fetch(url + page)).text());
    await ingester.stop('SIGTERM');
    outputs.push(ingester.stdout, ingester.stderr);
    await run('verify');
    // Rows that were written under another key are not wrong.
    writeFileSync(keyFile, 'rotated');
    await run('verify');
    writeFileSync(keyFile, KEY);
    await run('table', 'delete', '--where', `hash = hmac_sha256('${KEY.replace(/['\\]/g, '\\$&')}', 'bob')`);
    const checked = await startWeir(['check', ...config], { env }).exited;
    outputs.push(checked.stdout, checked.stderr);
    expect(checked.stdout).toContain(hmac('ann').slice(0, 12));

    expect(await readTable(pipeline.location, 'delta-rs', 'select hash, tags, json, id from t')).toEqual([
      { hash: hmac('ann'), tags: 'a+b', json: '{"id":7,"tags":["a","b"]}', id: '0993' },
    ]);
    const letters = await readTable(
      join(pipeline.location, '_dead_letters'),
      'delta-rs',
      'select error from t',
    );
    expect(letters).toEqual([{ error: expect.stringContaining('hmac_sha256($secret1_') }]);
    const files = readdirSync(pipeline.location, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => readFileSync(join(entry.parentPath, entry.name), 'latin1'));
    expect(files.join()).toContain('hmac_sha256($secret1_');
    expect([...outputs, ...files].filter((text) => text.includes('hunter2'))).toEqual([]);
  });
});
