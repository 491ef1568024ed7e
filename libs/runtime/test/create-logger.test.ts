import { expect, it } from 'vitest';
import { createLogger } from '../src/logger.ts';

function capture(options = {}) {
  const lines = [];
  return {
    lines,
    logger: createLogger({ env: {}, isTerminal: false, write: (l) => lines.push(l), ...options }),
  };
}

it('writes JSON lines with exact bigints and each field once', () => {
  const { logger, lines } = capture();
  logger.child({ pipeline: 'a', n: 1 }).info('100%s done', { n: 2n ** 63n - 1n, gone: undefined, level: 7 });
  expect(lines).toHaveLength(1);
  expect(lines[0].replace(/"time":"[^"]+Z",/, '')).toBe(
    '{"level":"info","pipeline":"a","n":9223372036854775807,"level_":7,"msg":"100%s done"}\n',
  );
});

it('writes readable lines on a terminal', () => {
  const { logger, lines } = capture({ isTerminal: true });
  logger.warn('Slow', { offset: 2n ** 63n - 1n, table: 'my table', gone: undefined });
  expect(lines[0]).toMatch(/^\d\d:\d\d:\d\d WARN {2}Slow offset=9223372036854775807 table="my table"\n$/);
});

it.each([true, false])('keeps any text on one harmless line (terminal: %s)', (isTerminal) => {
  const text = 'a\nERROR b\r\u001b[2J\u009b\u2028\u202e';
  const { logger, lines } = capture({ isTerminal });
  logger.error(text, { [text]: text });
  expect(lines[0]).toMatch(/^[ -~]+\n$/);
  if (!isTerminal) expect(JSON.parse(lines[0])).toMatchObject({ msg: text, [text]: text });
});

it.each([
  [undefined, 3],
  ['DEBUG', 4],
  ['error', 1],
  ['silent', 0],
])('follows WEIR_LOG_LEVEL=%s', (level, count) => {
  const { logger, lines } = capture({ env: { WEIR_LOG_LEVEL: level } });
  for (const method of ['debug', 'info', 'warn', 'error']) logger[method]('x');
  expect(lines).toHaveLength(count);
});

it('refuses a level that does not exist', () => {
  expect(() => capture({ env: { WEIR_LOG_LEVEL: 'loud' } })).toThrow('WEIR_LOG_LEVEL must be one of');
});
