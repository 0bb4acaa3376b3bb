// A pipeline's figures, charts and tables.
import {chart} from '../lib/chart.js';
import {select} from '../lib/controls.js';
import {h} from '../lib/dom.js';
import {ago, bytes, compact, count, duration, label, rate, unknown} from '../lib/format.js';
import {poll} from '../lib/live.js';
import {progress} from '../lib/views.js';
import {tablesCard} from './tables.js';

/** @param {string} name @param {string} value @param {Dom.Child} note */
function tile(name, value, note) {
  return h('div', {class: 'tile', key: name}, h('dt', '', name), h('dd', '', h('span', 'figure', value), h('span', 'hint', note)));
}

/**
 * Targets share the log and the spool, so the first speaks for all.
 * @param {Api.Pipeline} p
 */
function logTile(p) {
  const log = p.targets.find(t => t.log)?.log;
  if (!log) return false;
  const spool = `spool ${bytes(log.spool_bytes)} of ${bytes(log.spool_limit_bytes)}`;
  return log.active_bytes === undefined ? tile('Log held', bytes(log.held_bytes), spool) : tile('Active log', bytes(log.active_bytes), spool);
}

/** @param {Api.Pipeline} p */
function tiles(p) {
  const states = Object.entries(p.states).filter(([, n]) => n > 0).map(([state, n]) => `${count(n)} ${label(state).toLowerCase()}`);
  return h('dl', 'card tiles',
    tile(p.targets.length > 1 ? 'Tables, on all targets' : 'Tables', p.tables ? count(p.tables) : unknown, states.join(', ') || 'none looked at yet'),
    p.estimated_rows > 0 && tile('Copy', `${Math.min(99, Math.floor(100 * p.copied_rows / p.estimated_rows))}%`,
      [progress(p.copied_rows, p.estimated_rows, 'Copy'), `${compact(p.copied_rows)} of about ${compact(p.estimated_rows)} rows`]),
    tile('Rate', p.started ? rate(p.rate) : unknown, 'rows a second'),
    tile('Lag', duration(p.lag_seconds), p.updated && !p.started ? `as of ${ago(p.updated)}` : 'of the slowest table'),
    tile('Backlog', count(p.backlog), p.backlog === 1 ? 'row waiting' : 'rows waiting'),
    logTile(p));
}

/** @param {import('./context.js').Context} context */
function charts(context) {
  const {signal} = context;
  const rates = chart(signal, {title: 'Rate', unit: 'rows a second', tone: 'first', format: compact});
  const lags = chart(signal, {title: 'Lag', unit: 'behind the source', tone: 'second', format: duration});
  let minutes = '15';
  const refresh = poll(signal, 2000, async () => {
    // The page tells of a failure, which this would only repeat.
    const samples = await context.api.samples(Number(minutes)).catch(() => undefined);
    if (!samples) return;
    rates.update(samples.map(s => ({time: Date.parse(s.at), value: s.rate})));
    lags.update(samples.flatMap(s => s.lag_seconds === null ? [] : {time: Date.parse(s.at), value: s.lag_seconds}));
  });
  lags.node.querySelector('figcaption')?.append(select([['1', '1 min'], ['5', '5 min'], ['15', '15 min'], ['60', '1 hour']], minutes, value => {
    minutes = value;
    refresh();
  }, {class: 'small', 'aria-label': 'Span of the charts'}));
  return h('div', 'charts', rates.node, lags.node);
}

/** @param {import('./context.js').Context} context */
export function overviewTab(context) {
  return [context.region(() => tiles(context.pipeline)), charts(context), tablesCard(context)];
}
