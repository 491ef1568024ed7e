/** The thread of a user's function: see transform.ts. It is JavaScript so that it starts with or without a build. */
import { Console } from 'node:console';
import { randomUUID } from 'node:crypto';
import { writeSync } from 'node:fs';
import { Writable } from 'node:stream';
import { workerData } from 'node:worker_threads';
import { isInteger, isSafeNumber } from 'lossless-json';

const { url, port, signals } = workerData;
const [STATE, CALL] = [0, 1];
const [DONE, EXITED] = [1, 2];

/** A decimal that a double would round. It computes as a number does, and is stored with all its digits. */
class Decimal extends Number {
  #text;

  constructor(text) {
    super(text);
    this.#text = text;
  }

  toString() {
    return this.#text;
  }
}

const MAY_ROUND = /[:,[\s]-?(?:[\d.]{16}|[\d.]+[eE][+-]?\d{3})/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const MARK = randomUUID();

function parse(json) {
  if (!MAY_ROUND.test(` ${json}`)) return JSON.parse(json);
  const isExact = (token) => (isInteger(token) ? Number.isSafeInteger(Number(token)) : isSafeNumber(token));
  const marked = json.replace(STRING_OR_NUMBER, (token) =>
    token[0] === '"' || isExact(token) ? token : `"${MARK}${token}"`,
  );
  if (marked.length === json.length) return JSON.parse(json);
  return JSON.parse(marked, (_, value) => {
    if (typeof value !== 'string' || !value.startsWith(MARK)) return value;
    const text = value.slice(MARK.length);
    return isInteger(text) ? BigInt(text) : new Decimal(text);
  });
}

/** Whether `JSON.stringify` keeps the value as it is. A cycle overflows the stack, which counts as a throw. */
function isPlain(value) {
  if (typeof value === 'number') return Number.isFinite(value);
  if (typeof value !== 'object' || value === null)
    return ['string', 'boolean', 'object', 'undefined'].includes(typeof value);
  if (Array.isArray(value)) return value.every(isPlain);
  if (Object.getPrototypeOf(value) !== Object.prototype) return false;
  for (const name in value) if (!isPlain(value[name])) return false;
  return true;
}

function stringify(value) {
  if (isPlain(value)) return JSON.stringify(value) ?? 'null';
  if (typeof value === 'bigint' || value instanceof Decimal) return value.toString();
  if (typeof value === 'number') return `"${value}"`;
  if (value instanceof Uint8Array) return `"${Buffer.from(value).toString('base64')}"`;
  if (Array.isArray(value) || value instanceof Set) return `[${Array.from(value, stringify)}]`;
  const isInvalidDate = value instanceof Date && Number.isNaN(value.getTime());
  if (typeof value !== 'object' || isInvalidDate || value instanceof Promise)
    throw new TypeError(
      `A row cannot hold ${isInvalidDate ? 'an invalid date' : `a ${value.constructor.name}`}`,
    );
  if (typeof value.toJSON === 'function') return stringify(value.toJSON());
  const entries = (value instanceof Map ? [...value] : Object.entries(value)).filter(
    ([, each]) => each !== undefined,
  );
  return `{${entries.map(([name, each]) => `${JSON.stringify(String(name))}:${stringify(each)}`)}}`;
}

const asBuffer = (part) => (part instanceof Uint8Array ? Buffer.from(part) : part);

function recordOf({ json, value, key, headers, topic, partition, offset, timestamp }) {
  for (const name in headers) headers[name] = asBuffer(headers[name]);
  value = json & 1 ? parse(value) : asBuffer(value);
  key = json & 2 ? parse(key) : asBuffer(key);
  return { value, key, headers, topic, partition, offset, timestamp };
}

function rowsOf(result) {
  if (result === undefined)
    throw new TypeError('The function returned nothing; to skip a record, return null');
  if (result === null) return [];
  return Array.isArray(result) ? Array.from(result, stringify) : [stringify(result)];
}

function signal(state) {
  Atomics.store(signals, STATE, state);
  Atomics.notify(signals, STATE);
}

function reply(message) {
  port.postMessage(message);
  signal(DONE);
}

async function serve(transform, calls) {
  const outcomes = [];
  for (const call of calls) {
    Atomics.store(signals, CALL, outcomes.length);
    try {
      const result = transform(recordOf(call));
      outcomes.push(rowsOf(typeof result?.then === 'function' ? await result : result));
    } catch (error) {
      const isError = error instanceof Error;
      outcomes.push({
        name: isError ? error.constructor.name : 'Error',
        message: String(isError ? error.message : error),
      });
    }
  }
  reply(outcomes);
}

process.on('exit', () => signal(EXITED));
// Standard output carries reports, and the thread that would pass it on is waiting for this one.
const write = (chunk, _, done) => {
  writeSync(2, chunk);
  done();
};
globalThis.console = new Console(new Writable({ write }));

try {
  const { default: exported } = await import(url);
  // CommonJS that was compiled from a module has its default export one level down.
  const transform = exported?.default ?? exported;
  if (typeof transform !== 'function') throw new Error('its default export is not a function');
  port.on('message', (calls) => serve(transform, calls));
  reply(undefined);
} catch (error) {
  reply(String(error?.message ?? error));
}
