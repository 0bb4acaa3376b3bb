// A database's URL, as the fields of a form.
import {decode} from '../lib/route.js';

/**
 * @typedef {object} Address
 * @property {string} kind
 * @property {string} user
 * @property {string} password only from a URL that was pasted
 * @property {string} host or Kafka's brokers, or a file's name
 * @property {string} port
 * @property {string} database
 * @property {string} parameters with their question mark
 */

/** @type {Record<string, string>} */
export const ports = {ase: '5000', sqlanywhere: '2638', postgres: '5432'};

/** @param {string} kind */
export const isFile = kind => kind === 'sqlite' || kind === 'jsonl';

/** @param {string} url */
export function kindOf(url) {
  return /^[a-z]+(?=:)/i.exec(url)?.[0]?.toLowerCase().replace('postgresql', 'postgres') ?? '';
}

/** @param {string} kind @returns {Address} */
export function blank(kind) {
  return {kind, user: '', password: '', host: '', port: '', database: '', parameters: ''};
}

/**
 * @param {string} url
 * @returns {Address | undefined} nothing for one that fields cannot hold, as with a reference in it
 */
export function parse(url) {
  const kind = kindOf(url);
  if (url.includes('${')) return undefined;
  if (isFile(kind)) return {...blank(kind), host: url.slice(kind.length + 1)};
  const match = /^[a-z]+:\/\/(?:([^:@/?#]*)(?::([^@/?#]*))?@)?([^@/?#]*)(?:\/([^?#]*))?(\?.*)?$/i.exec(url);
  if (!match) return undefined;
  const [, user = '', password = '', hosts = '', database = '', parameters = ''] = match;
  const [, host = hosts, port = ''] = (kind !== 'kafka' && /^(\[.*\]|[^:,]*):(\d+)$/.exec(hosts)) || [];
  return {kind, user: decode(user), password: decode(password), host, port, database: decode(database), parameters};
}

/**
 * It is empty until there is a host, and never has the password.
 * @param {Address} address
 */
export function format({kind, user, host, port, database, parameters}) {
  host = host.trim();
  if (!host) return '';
  if (isFile(kind)) return `${kind}:${host}`;
  const login = user.trim() ? `${encodeURIComponent(user.trim())}@` : '';
  if (kind === 'kafka') return `kafka://${login}${host.replace(/\s+/g, '')}`;
  if (/^[\da-f]*:[\da-f]*:[\da-f:.]*$/i.test(host)) host = `[${host}]`;
  // A host that was typed with its port needs no other.
  const suffix = port.trim() && !/:\d+$/.test(host) ? `:${port.trim()}` : '';
  return `${kind}://${login}${host}${suffix}/${encodeURIComponent(database.trim())}${parameters}`;
}
