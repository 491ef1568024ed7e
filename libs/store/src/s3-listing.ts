/** Reads a page of a listing in the plain form that stores send. Any other form is for the SDK's XML parser. */

/** As the SDK gives it. */
export interface ListedPage {
  readonly Contents?: readonly ListedObject[] | undefined;
  readonly IsTruncated?: boolean | undefined;
  readonly NextContinuationToken?: string | undefined;
}

interface ListedObject {
  readonly Key?: string | undefined;
  readonly Size?: number | undefined;
  readonly LastModified?: Date | undefined;
  readonly ETag?: string | undefined;
}

const WHOLE_PAGE = /^(?:<\?xml[^>]*>)?\s*<ListBucketResult[^>]*>(.*)<\/ListBucketResult>\s*$/s;
const QUOTE = /&quot;|&#34;/g;
/** Other escapes, comments and CDATA; and keys that are URL-encoded. */
const NOT_PLAIN = /&|<!|<EncodingType>[^<]/;

export function plainPageOf(xml: string): ListedPage | undefined {
  const body = WHOLE_PAGE.exec(xml)?.[1]?.replace(QUOTE, '"');
  if (body === undefined || NOT_PLAIN.test(body)) return undefined;
  const Contents: ListedObject[] = [];
  for (const item of body.split('<Contents>').slice(1)) {
    const object = objectOf(item.slice(0, Math.max(0, item.indexOf('</Contents>'))));
    if (!object) return undefined;
    Contents.push(object);
  }
  const truncated = textIn(body, 'IsTruncated');
  const NextContinuationToken = textIn(body, 'NextContinuationToken');
  const isComplete = truncated === 'false' || (truncated === 'true' && Boolean(NextContinuationToken));
  // The count shows that no object stands in a form that was passed over.
  if (!isComplete || textIn(body, 'KeyCount') !== String(Contents.length)) return undefined;
  return { Contents, IsTruncated: truncated === 'true', NextContinuationToken };
}

function objectOf(item: string): ListedObject | undefined {
  const [Key, size, modified, ETag] = ['Key', 'Size', 'LastModified', 'ETag'].map((name) =>
    textIn(item, name),
  );
  const LastModified = new Date(modified?.endsWith('Z') ? modified : Number.NaN);
  if (!Key || !/^\d+$/.test(size ?? '') || Number.isNaN(LastModified.getTime())) return undefined;
  return { Key, Size: Number(size), LastModified, ETag };
}

function textIn(xml: string, name: string): string | undefined {
  const start = xml.indexOf(`<${name}>`);
  const end = xml.indexOf(`</${name}>`, start);
  return start < 0 || end < 0 ? undefined : xml.slice(start + name.length + 2, end);
}
