// Pieces that many pages show.
import {button} from './controls.js';
import {h} from './dom.js';
import {ago, label, moment} from './format.js';
import {icon} from './icons.js';
import {prose} from './prose.js';
import {toast} from './toast.js';

/** @typedef {'good' | 'info' | 'warn' | 'bad'} Tone */

/**
 * Of healths, and of the states of tables and jobs. The rest are grey.
 * @type {Record<string, Tone>}
 */
const tones = {
  healthy: 'good', following: 'good', copied: 'good', finished: 'good', cut_over: 'good', done: 'good',
  starting: 'info', copying: 'info', catching_up: 'info', reloading: 'info', running: 'info',
  warning: 'warn', repairing: 'warn', retrying: 'warn', unknown: 'warn',
  failing: 'bad', failed: 'bad',
};

/** @param {string} word */
export function toneOf(word) {
  return tones[word] ?? '';
}

/** @param {string} word @param {string} tone */
export function badge(word, tone = toneOf(word)) {
  return h('span', `badge ${tone}`, label(word));
}

/**
 * A table is stopped by a fault, and a pipeline by a user.
 * @param {string} state
 */
export function stateBadge(state) {
  return badge(state, state === 'stopped' ? 'bad' : toneOf(state));
}

/** @param {string} title @param {Dom.Child} lead @param {Dom.Child[]} actions */
export function pageHeader(title, lead, ...actions) {
  return h('header', 'page-header', h('div', 'titles', h('h1', '', title), lead && h('p', 'lead', lead)), h('div', 'actions', actions));
}

/** @param {string} title @param {Dom.Child} lead @param {Dom.Child[]} actions */
export function cardHeader(title, lead, ...actions) {
  return h('header', 'card-header', h('div', 'titles', h('h2', '', title), lead && h('p', 'lead', lead)), h('div', 'actions', actions));
}

/** @param {Tone} tone @param {Dom.Child} text @param {Dom.Child[]} actions */
export function notice(tone, text, ...actions) {
  return h('div', {class: `notice ${tone}`, role: tone === 'bad' ? 'alert' : undefined},
    icon(tone), h('div', 'text', typeof text === 'string' ? prose(text) : text), h('div', 'actions', actions));
}

/** @param {import('./icons.js').Icon} picture @param {string} title @param {string} text @param {Dom.Child[]} actions */
export function empty(picture, title, text, ...actions) {
  return h('div', 'empty', icon(picture), h('h2', '', title), h('p', '', prose(text)), h('div', 'actions', actions));
}

export function loading(text = 'Loading') {
  return h('div', {class: 'loading', role: 'status'}, `${text}…`);
}

/** @param {number} done @param {number} total an estimate, or 0 if there is none @param {string} name */
export function progress(done, total, name) {
  return h('progress', {'aria-label': name, key: total ? 'known' : 'unknown', max: 1, value: total ? Math.min(done / total, 1) : undefined});
}

/** @param {string} time */
export function when(time) {
  return h('time', {datetime: time, title: moment(time)}, ago(time));
}

/**
 * Text to take elsewhere.
 * @param {string} text
 * @param {string} name what it is
 */
export function code(text, name) {
  async function copy() {
    if (!navigator.clipboard) throw new Error('A browser copies only for pages that come by HTTPS. Select the text instead.');
    await navigator.clipboard.writeText(text);
    toast('Copied.');
  }
  return h('div', 'code', h('pre', {tabindex: 0, role: 'group', 'aria-label': name}, text),
    button('', copy, {icon: 'copy', kind: 'quiet', label: `Copy ${name}`}));
}

/**
 * @template T
 * @typedef {object} Column
 * @property {Dom.Child} title
 * @property {(row: T) => Dom.Child} cell
 * @property {string} [class] such as number, or optional for one that a narrow screen drops
 */

/**
 * @template T
 * @param {string} name
 * @param {(Column<T> | false)[]} columns
 * @param {T[]} rows
 * @param {(row: T) => string} [key] tells a row from the others, when they change
 */
export function table(name, columns, rows, key) {
  const shown = columns.flatMap(column => column || []);
  return h('div', 'scroll', h('table', {'aria-label': name},
    h('thead', '', h('tr', '', shown.map(column => h('th', {scope: 'col', class: column.class}, column.title)))),
    h('tbody', '', rows.map(row => h('tr', {key: key?.(row)}, shown.map(column => h('td', column.class, column.cell(row))))))));
}

/**
 * Text for screen readers alone.
 * @param {string} text
 */
export function unseen(text) {
  return h('span', 'unseen', text);
}

/**
 * A cell of a user's row, in which NULL is not the word.
 * @param {string | null} value
 */
export function cellValue(value) {
  return value === null ? h('span', 'null', 'NULL') : h('span', 'value', value);
}
