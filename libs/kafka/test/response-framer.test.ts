import { expect, it } from 'vitest';
import { frameResponses, recycleFrame } from '../src/frames.ts';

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

it('uses memory again only once it is given back, and leaves no way to read it', () => {
  const next = (length, fill) => receive(response(length, fill), 65_536).frames[0];
  const [givenBack, kept] = [next(400_000, 1), next(400_000, 2)];
  recycleFrame(givenBack.buffer);
  expect(givenBack).toHaveLength(0);
  const beyondItsEnd = (frame) => Buffer.from(frame.buffer, 350_000, 1000);
  expect(beyondItsEnd(next(300_000, 3)).equals(Buffer.alloc(1000, 1))).toBe(true);
  next(300_000, 4);
  expect(kept.equals(response(400_000, 2))).toBe(true);
});

it('refuses another protocol at once', () => {
  expect(receive(Buffer.from('HTTP/1.1 400 Bad Request\r\n'), 100)).toEqual({
    frames: [],
    errors: ["the answer is not in Kafka's protocol"],
  });
});
