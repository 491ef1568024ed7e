/** Past this, lines are dropped: a reader that has stalled must not make the process grow. */
const MAX_PENDING_BYTES = 8 * 1024 * 1024;

const ignore = (): void => {};

/** Never throws. With standard error closed there is nobody to tell, and the work should go on. */
export function writeToStandardError(text: string): void {
  const { stderr } = process;
  if (!stderr.listeners('error').includes(ignore)) stderr.on('error', ignore);
  if (stderr.writable && stderr.writableLength < MAX_PENDING_BYTES) stderr.write(text);
}
