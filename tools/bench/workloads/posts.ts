import { Dice } from './dice.ts';
import { type ColumnSpec, type ColumnSpecs, isList, type Workload } from './workload.ts';

const FIRST_POST_MS = Date.UTC(2026, 2, 1);
const WORDS =
  '今日は 明日も 東京の 天気が とても ラーメン 電車で 写真を 見ました 楽しい ですね。 新しい 猫と 映画 🌸'.split(
    ' ',
  );
const COLOURS = ['C0DEED', '0084B4', 'DDEEF6', '333333', '000000', 'FFFFFF'];
const APPS = ['phone', 'tablet', 'web', 'scheduler'];
const ZONES = [null, null, 'Tokyo', 'Osaka', 'Sapporo'];
const MAX_ELEMENTS = 2;
/** Enough to meet every optional field. */
const SAMPLE_SIZE = 300;

const prose = (dice: Dice, words: number): string =>
  Array.from({ length: 1 + dice.below(words) }, () => dice.oneOf(WORDS)).join('');
const span = (dice: Dice): number[] => [dice.below(70), 70 + dice.below(70)];
const dateText = (ms: number): string => new Date(ms).toUTCString();

/** Mostly empty. */
function few(dice: Dice, oneIn: number, make: () => object): object[] {
  return dice.below(oneIn) > 0 ? [] : Array.from({ length: 1 + dice.below(MAX_ELEMENTS) }, make);
}

function link(dice: Dice): object {
  const page = `news.example/${dice.hex(12)}`;
  const url = `https://l.example/${dice.hex(10)}`;
  return { url, expanded_url: `https://${page}`, display_url: page, indices: span(dice) };
}

function picture(dice: Dice): object {
  const size = (): object => ({ w: dice.below(1024), h: dice.below(1024), resize: 'fit' });
  return {
    id: dice.below(2 ** 32),
    media_url: `https://pictures.example/media/${dice.hex(15)}.jpg`,
    ...link(dice),
    type: 'photo',
    sizes: { thumb: size(), small: size(), medium: size(), large: size() },
  };
}

function author(dice: Dice): object {
  const id = dice.below(2 ** 31);
  const [face, backdrop] = [`faces/${id}/${dice.hex(24)}.jpeg`, `themes/theme${dice.below(9)}/backdrop.png`];
  const zone = dice.oneOf(ZONES);
  const site = dice.below(5) === 0 ? link(dice) : undefined;
  const colours = ['background', 'link', 'sidebar_border', 'sidebar_fill', 'text'];
  const counts = ['followers', 'friends', 'listed', 'favourites', 'posts'];
  const flags = ['protected', 'geo_enabled', 'verified', 'contributors_enabled', 'is_translator'];
  const moreFlags = ['default_profile', 'default_profile_image', 'following', 'follow_request_sent'];
  return {
    id,
    id_str: String(id),
    name: prose(dice, 3),
    screen_name: `u${dice.hex(10)}`,
    location: dice.below(2) > 0 ? prose(dice, 2) : '',
    description: prose(dice, 45),
    url: site ? `https://l.example/${dice.hex(10)}` : null,
    entities: { url: site && { urls: [site] }, description: { urls: few(dice, 20, () => link(dice)) } },
    ...Object.fromEntries(counts.map((name) => [`${name}_count`, dice.below(20_000)])),
    created_at: dateText(FIRST_POST_MS - dice.below(2 ** 28) * 1000),
    utc_offset: zone && 32_400,
    time_zone: zone,
    lang: 'ja',
    ...Object.fromEntries([...flags, ...moreFlags].map((name) => [name, dice.below(8) === 0])),
    ...Object.fromEntries(colours.map((name) => [`profile_${name}_color`, dice.oneOf(COLOURS)])),
    profile_background_image_url: `http://pictures.example/${backdrop}`,
    profile_background_image_url_https: `https://pictures.example/${backdrop}`,
    profile_image_url: `http://pictures.example/${face}`,
    profile_image_url_https: `https://pictures.example/${face}`,
    profile_banner_url: dice.below(4) > 0 ? `https://pictures.example/banners/${id}` : undefined,
    notifications: null,
  };
}

function post(dice: Dice, timeMs: number, mayRepost: boolean): object {
  const id = timeMs * 1000 + dice.below(1000);
  const answered = dice.below(12) === 0 ? dice.below(2 ** 31) : null;
  const app = dice.oneOf(APPS);
  const pictures = few(dice, 12, () => picture(dice));
  return {
    metadata: { result_type: 'recent', iso_language_code: 'ja' },
    created_at: dateText(timeMs),
    id,
    id_str: String(id),
    text: `${prose(dice, 25)}\n${prose(dice, 25)}`,
    source: `<a href="https://apps.example/download/${app}" rel="nofollow">Posts for ${app}</a>`,
    truncated: false,
    in_reply_to_post_id: answered && id - answered,
    in_reply_to_post_id_str: answered && String(id - answered),
    in_reply_to_user_id: answered,
    in_reply_to_user_id_str: answered && String(answered),
    in_reply_to_screen_name: answered && `u${dice.hex(10)}`,
    user: author(dice),
    geo: null,
    coordinates: null,
    place: null,
    contributors: null,
    reposted: mayRepost && dice.below(4) > 0 ? post(dice, timeMs - dice.below(2 ** 26), false) : undefined,
    repost_count: dice.below(3000),
    favorite_count: dice.below(100),
    entities: {
      hashtags: few(dice, 8, () => ({ text: prose(dice, 2), indices: span(dice) })),
      symbols: [],
      urls: few(dice, 8, () => link(dice)),
      user_mentions: few(dice, 2, () => ({
        screen_name: `u${dice.hex(10)}`,
        name: prose(dice, 3),
        id: dice.below(2 ** 31),
        indices: span(dice),
      })),
      media: pictures.length > 0 ? pictures : undefined,
    },
    favorited: false,
    possibly_sensitive: dice.below(6) === 0 ? false : undefined,
    lang: 'ja',
  };
}

function* somePosts(count: number): Generator<object> {
  const dice = new Dice(5);
  for (let index = 0; index < count; index++) yield post(dice, FIRST_POST_MS + index * 5, true);
}

/** Undefined for a field that is only ever null or empty, which gets no column. */
function specOf(all: readonly unknown[]): ColumnSpec | undefined {
  const values = all.filter((value) => value !== null && value !== undefined);
  const [first] = values;
  if (first === undefined) return undefined;
  if (Array.isArray(first)) {
    const element = specOf(values.flat());
    return element && [element];
  }
  if (typeof first === 'number') return 'long';
  if (typeof first !== 'object') return typeof first === 'string' ? 'string' : 'boolean';
  const objects = values as Record<string, unknown>[];
  const fields = Object.keys(first!).map((name) => [name, specOf(objects.map((each) => each[name]))]);
  return Object.fromEntries(fields.filter(([, spec]) => spec));
}

type Path = readonly (string | number)[];

function leavesOf(spec: ColumnSpec, path: Path): Path[] {
  if (typeof spec === 'string') return [path];
  if (!isList(spec)) return Object.entries(spec).flatMap(([name, field]) => leavesOf(field, [...path, name]));
  return Array.from({ length: MAX_ELEMENTS }, (_, index) => leavesOf(spec[0], [...path, index])).flat();
}

function leafSql([column, ...steps]: Path): string {
  const inner = steps.map((step) => (typeof step === 'number' ? `[${step + 1}]` : `['${step}']`));
  return `coalesce(cast("${column}"${inner.join('')} as varchar), 'null')`;
}

function leafText(record: object, path: Path): string {
  const value = path.reduce<unknown>((outer, step) => (outer as Record<string, unknown>)?.[step], record);
  return String(value ?? null);
}

const COLUMNS = specOf([...somePosts(SAMPLE_SIZE)]) as ColumnSpecs;
const LEAVES = leavesOf(COLUMNS, []);

/** Social-media posts of about 4.4 KB: deep, with many nulls, empty arrays and optional objects, in Japanese. */
export const posts: Workload = {
  name: 'posts',
  columns: COLUMNS,
  settings: 'none',
  fewerBy: 13,
  lowCardinality: LEAVES.map((path) => path.join('.')).filter((name) =>
    /(lang|_code|_type|source|_color|time_zone|utc_offset|background_image_url(_https)?)$/.test(name),
  ),
  rowTextSql: `concat_ws('|', ${LEAVES.map(leafSql).join(', ')})`,
  *generate(count) {
    for (const record of somePosts(count)) {
      yield {
        value: JSON.stringify(record),
        rowText: LEAVES.map((path) => leafText(record, path)).join('|'),
      };
    }
  },
};
