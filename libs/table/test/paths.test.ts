import fc from 'fast-check';
import { expect, test } from 'vitest';
import { keyOfPath, partitionFolder, pathOfKey } from '../src/paths.ts';

const s3 = { location: 's3://lake/meter' };
const local = { location: '/lake/my meter' };

test.each([
  ['north dock', 'k=north dock/', 'k=north%20dock/'],
  ['a/b', 'k=a%2Fb/', 'k=a%252Fb/'],
  ['7%', 'k=7%25/', 'k=7%2525/'],
  ['x+y', 'k=x+y/', 'k=x%2By/'],
  ['p%20q', 'k=p%2520q/', 'k=p%252520q/'],
  ['x y:z', 'k=x y%3Az/', 'k=x%20y%253Az/'],
  ['null', 'k=null/', 'k=null/'],
  [null, 'k=__HIVE_DEFAULT_PARTITION__/', 'k=__HIVE_DEFAULT_PARTITION__/'],
  ['', 'k=__HIVE_DEFAULT_PARTITION__/', 'k=__HIVE_DEFAULT_PARTITION__/'],
])('the partition value %j has its folder and its path', (value, folder, path) => {
  expect(partitionFolder(['k'], { k: value })).toBe(folder);
  expect(pathOfKey(`${folder}f`)).toBe(`${path}f`);
  expect(keyOfPath(s3, `${path}f`)).toBe(`${folder}f`);
});

test('any value gives one folder that a file system accepts, and a path that leads back to it', () => {
  const check = (value) => {
    const key = `${partitionFolder(['k'], { k: value })}f`;
    expect(key.split('/')).toHaveLength(2);
    expect(Buffer.byteLength(key)).toBeLessThan(255);
    expect(keyOfPath(s3, pathOfKey(key))).toBe(key);
  };
  const text = fc.oneof(fc.string({ unit: 'binary', maxLength: 200, size: 'max' }), fc.string());
  fc.assert(fc.property(text, check), { seed: 1 });
});

test.each([
  [s3, 'k=x+y/f', 'k=x+y/f'],
  [s3, './f', 'f'],
  [s3, 's3a://lake/meter/k=a%20b/f', 'k=a b/f'],
  [local, 'file:/lake/my%20meter/f', 'f'],
  [local, 'file:///lake/my%20meter/f', 'f'],
  [local, '/lake/my%20meter/f', 'f'],
])('in %o, %s is %s', (store, path, key) => {
  expect(keyOfPath(store, path)).toBe(key);
});

test.each([
  's3://lake/meter_eu/f',
  'gs://lake/meter/f',
  '../meter_eu/f',
  's3://lake/meter/%2E%2E/f',
  '7%/f',
  'a//f',
  '',
])('the path "%s" is refused', (path) => {
  expect(() => keyOfPath(s3, path)).toThrow(expect.objectContaining({ kind: 'stop' }));
});
