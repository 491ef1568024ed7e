/** Every part but the last has this size: S3 wants at least 5 MiB, and some stores want them all equal. */
export const PART_BYTES: number = 8 << 20;

/** An object that is written in parts and appears whole on `complete`. Each call may be repeated. */
export interface PartUpload {
  /** `index` counts from 0. */
  putPart(index: number, bytes: Uint8Array): Promise<void>;
  complete(): Promise<void>;
  /** Discards the parts. It never removes a completed object. */
  abort(): Promise<void>;
}
