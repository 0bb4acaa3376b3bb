// Addresses of pages. All are in the fragment, which the server never sees.
import {query} from './api.js';

/**
 * @param {string} name
 * @param {string} [tab]
 * @param {Record<string, string | undefined>} [values]
 */
export function pipelineURL(name, tab, values = {}) {
  return `#/pipelines/${encodeURIComponent(name)}${tab ? `/${tab}` : ''}${query(values)}`;
}

/**
 * Opens a page, even if it is the one that is open.
 * @param {string} url
 */
export function go(url) {
  if (location.hash === url) dispatchEvent(new HashChangeEvent('hashchange'));
  else location.hash = url;
}

export function currentRoute() {
  const [path = '', search] = location.hash.replace(/^#\/?/, '').split('?');
  return {path: path.split('/').filter(Boolean).map(decode), query: new URLSearchParams(search)};
}

/**
 * A stray percent sign stands for itself.
 * @param {string} text
 */
export function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
