import { expect, it } from 'vitest';
import { frameResponses, recycleResponse } from '../src/client/response-framer.ts';

function response(length, fill) {
  const frame = Buffer.alloc(4 + length, fill);
  frame.writeInt32BE(length);
  return frame;
}

/** Reads as a socket does: at most `step` bytes at a time, into whatever buffer is offered. */
function receive(stream, step) {
  const seen = { frames: [], errors: [] };
  const onread = frameResponses({
    onFrame: (frame) => seen.frames.push(frame),
    onError: (error) => seen.errors.push(error.message),
  });
  for (let at = 0, goesOn = true; goesOn && at < stream.length; ) {
    const count = stream.copy(onread.buffer(), 0, at, Math.min(at + step, stream.length));
    at += count;
    goesOn = onread.callback(count);
  }
  return seen;
}

it.each([3, 65_536])('finds each response in reads of %i bytes, and keeps it intact', (step) => {
  const sent = [response(1, 1), response(300_000, 2), response(300_001, 3), response(9, 4)];
  const { frames } = receive(Buffer.concat(sent), step);
  expect(frames.map((frame, i) => frame.equals(sent[i]))).toEqual([true, true, true, true]);
});

it('uses a buffer again only once it is given back', () => {
  const next = () => receive(response(300_000, 1), 65_536).frames[0];
  const first = next();
  recycleResponse(first);
  expect([next().buffer === first.buffer, next().buffer === first.buffer]).toEqual([true, false]);
});

it('refuses another protocol at once', () => {
  expect(receive(Buffer.from('HTTP/1.1 400 Bad Request\r\n'), 100)).toEqual({
    frames: [],
    errors: ["the answer is not in Kafka's protocol"],
  });
});
