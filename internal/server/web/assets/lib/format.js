// Figures and names, for people.
import {now} from './http.js';

const whole = new Intl.NumberFormat('en', {maximumFractionDigits: 0});
const short = new Intl.NumberFormat('en', {notation: 'compact', maximumFractionDigits: 1});
const clockFormat = new Intl.DateTimeFormat('en-GB', {timeStyle: 'medium'});
const momentFormat = new Intl.DateTimeFormat('en-GB', {dateStyle: 'medium', timeStyle: 'medium'});

/** Stands for a figure that is not known. */
export const unknown = '–';

/** @param {number | null | undefined} n */
export function count(n) {
  return typeof n === 'number' ? whole.format(n) : unknown;
}

/** @param {number} n */
export function compact(n) {
  return short.format(n >= 10 ? Math.round(n) : n);
}

/** @param {number} n per second */
export function rate(n) {
  return n < 10 || n >= 100000 ? short.format(n) : whole.format(n);
}

/** @param {number} n @param {string} noun one that takes an s */
export function plural(n, noun) {
  return `${count(n)} ${noun}${n === 1 ? '' : 's'}`;
}

/** @param {number | null | undefined} seconds */
export function duration(seconds) {
  if (typeof seconds !== 'number') return unknown;
  if (seconds < 10) return `${Number(seconds.toFixed(1))} s`;
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172800) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86400)} days`;
}

/**
 * In powers of 1024, as in the pipeline file.
 * @param {number | null | undefined} n
 */
export function bytes(n) {
  if (typeof n !== 'number') return unknown;
  const power = Math.min(4, Math.floor(Math.log2(Math.max(n, 1)) / 10));
  return `${Number((n / 1024 ** power).toFixed(1))} ${['B', 'KB', 'MB', 'GB', 'TB'][power]}`;
}

/** @param {string | number} time */
export function clock(time) {
  return clockFormat.format(new Date(time));
}

/** @param {string} time */
export function moment(time) {
  return momentFormat.format(new Date(time));
}

/** @param {string} time */
export function ago(time) {
  const seconds = (now() - Date.parse(time)) / 1000;
  return seconds < 10 ? 'just now' : `${duration(seconds)} ago`;
}

/**
 * One of the API's fixed words, as a label.
 * @param {string} word
 */
export function label(word) {
  return word.charAt(0).toUpperCase() + word.slice(1).replace(/[_-]/g, ' ');
}

/** @type {Record<string, string>} */
const names = {
  ase: 'SAP ASE', sqlanywhere: 'SQL Anywhere', postgres: 'PostgreSQL', sqlite: 'SQLite', kafka: 'Kafka', jsonl: 'JSON lines',
  triggers: 'triggers', repagent: 'RepAgent', logscan: 'log scan', dbtran: 'transaction log', none: 'copy only',
};

/**
 * The name of a kind of source, target or capture.
 * @param {string} kind
 */
export function product(kind) {
  return Object.hasOwn(names, kind) ? String(names[kind]) : kind;
}

/** @param {unknown} error */
export function reason(error) {
  return error instanceof Error ? error.message : String(error);
}
