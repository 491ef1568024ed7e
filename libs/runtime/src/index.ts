export { needMemory, noteHiddenMemory, OBJECT_BYTES, OutOfMemory, threadBytes, within } from './allowance.ts';
export { counted, formatCount, formatDuration, formatSize, isoTime } from './amounts.ts';
export { type Clock, type Random, systemClock, systemRandom, Wakeup } from './clock.ts';
export { collectGarbage, HeapKeeper, withHeapKept } from './heap-keeper.ts';
export { type HttpReply, type HttpRequest, isRefusal, readReply, requestJson } from './http.ts';
export { INSTRUMENTS, type Instrument, prometheusName } from './instruments.ts';
export {
  createLogger,
  type Emit,
  type Level,
  type LogFields,
  type Logger,
  logFormat,
  silentLogger,
  writeToStandardError,
} from './logger.ts';
export { mapLimited } from './map-limited.ts';
export { AccessTokenCache, requestAccessToken } from './oauth.ts';
export { formatJson, printable } from './printable.ts';
export { backoffMs, type RetryOptions, type RetryPolicy, retryTransient } from './retry.ts';
export {
  type ErrorKind,
  exitCodeOf,
  hasCode,
  isTransient,
  messageOf,
  ReportError,
  WeirError,
} from './weir-error.ts';
