/** The frame of a status page. It is drawn here; its one script only fetches it again. */
import { createHash } from 'node:crypto';
import { formatDuration, formatSize } from '@weir/runtime';
import { Html, html } from './html.ts';
import type { Verdict } from './states.ts';
import { STYLE } from './style.ts';

export interface PageBody {
  readonly verdict: Verdict;
  readonly content: Html;
}

export interface About {
  readonly service: string;
  readonly version: string;
  readonly uptimeMs: number;
  readonly residentBytes: number;
}

/** It holds still while text is selected, so that an error can be copied. */
const SCRIPT = `
async function refresh() {
  const reply = await fetch(location.href, { signal: AbortSignal.timeout(10000) });
  const page = new DOMParser().parseFromString(await reply.text(), 'text/html');
  const fresh = page.querySelector('main');
  if (fresh === null) throw new Error('No page');
  if (!getSelection().isCollapsed) return;
  const offsets = [...document.querySelectorAll('.scroll')].map((each) => each.scrollLeft);
  document.querySelector('main').replaceWith(fresh);
  document.querySelectorAll('.scroll').forEach((each, index) => { each.scrollLeft = offsets[index] ?? 0; });
  document.title = page.title;
}
(async () => {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, 2000));
    if (document.hidden) continue;
    document.querySelector('#lost').hidden = await refresh().then(() => true, () => false);
  }
})();
`;

const WAVES = 'M5 9h9c5 0 4 9 9 9h4M5 16h5c5 0 4 9 9 9h8';
const LOGO = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32" aria-hidden="true"><rect width="32" height="32" rx="8" fill="#0e7c86"/><path d="${WAVES}" transform="translate(0 -1)" fill="none" stroke="#fff" stroke-width="2.6" stroke-linecap="round"/></svg>`;

const hashOf = (source: string): string => `'sha256-${createHash('sha256').update(source).digest('base64')}'`;

export const CONTENT_SECURITY_POLICY: string = [
  "default-src 'none'",
  `script-src ${hashOf(SCRIPT)}`,
  `style-src ${hashOf(STYLE)}`,
  "connect-src 'self'",
  'img-src data:',
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join('; ');

export function renderPage(about: About, { verdict, content }: PageBody): string {
  const { service, version, uptimeMs, residentBytes } = about;
  return html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${verdict.text} · Weir ${service}</title>
<link rel="icon" href="data:image/svg+xml,${encodeURIComponent(LOGO)}">
<style>${new Html(STYLE)}</style>
</head>
<body>
<p id="lost" role="alert" hidden>The ${service} does not answer. This is what it last said.</p>
<main>
  <header class="top">
    ${new Html(LOGO)}
    <h1>Weir <span>${service}</span></h1>
    <span class="pill verdict ${verdict.tone}">${verdict.text}</span>
    <p>up ${formatDuration(uptimeMs)} · ${formatSize(residentBytes)} of memory · ${version}</p>
  </header>
  ${content}
  <footer>${['status.json', 'metrics', 'healthz', 'readyz'].map((path) => html`<a href="${path}">${path}</a>`)}</footer>
</main>
<script>${new Html(SCRIPT)}</script>
</body>
</html>
`.markup;
}
