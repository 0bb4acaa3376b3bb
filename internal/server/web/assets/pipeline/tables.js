// A pipeline's tables, a page at a time, and what can be done to one or several.
import {button, linkButton, searchBox, select, tick} from '../lib/controls.js';
import {h, patch} from '../lib/dom.js';
import {ago, count, duration, label, plural, rate} from '../lib/format.js';
import {may} from '../lib/http.js';
import {debounce, live} from '../lib/live.js';
import {menu} from '../lib/menu.js';
import {prose} from '../lib/prose.js';
import {pipelineURL} from '../lib/route.js';
import {empty, progress, stateBadge, table, unseen} from '../lib/views.js';
import * as act from './actions.js';

/** @typedef {import('./context.js').Context} Context */

const pageSize = 50;

/** @param {Api.Table} t */
const keyOf = t => `${t.target}\n${t.table}`;

/** @param {Api.Table[]} tables @returns {Api.Choice[]} */
function byTarget(tables) {
  return [...new Set(tables.map(t => t.target))].map(target => ({target, tables: tables.filter(t => t.target === target).map(t => t.table)}));
}

/** @param {Context} context @param {Api.Table[]} tables @param {string} [kind] of the buttons */
function tableActions(context, tables, kind) {
  const {name} = context, chosen = byTarget(tables), [only] = chosen;
  const comparable = chosen.length === 1 && context.pipeline.targets.some(t => t.sql && t.name === only?.target);
  return [
    tables.some(t => t.state === 'paused' || t.state === 'stopped') && button('Resume', () => act.resume(name, chosen), {icon: 'play', kind}),
    tables.some(t => t.state !== 'paused') && button('Pause', () => act.pause(name, chosen), {icon: 'pause', kind}),
    comparable && button('Verify', () => act.verify(name, {...only}), {icon: 'check', kind, disabled: context.busy}),
    button('Reload…', () => act.reload(name, chosen), {icon: 'reload', kind}),
    button('Remove…', () => act.removeTables(name, tables.map(t => t.table)), {icon: 'trash', kind: `${kind ?? ''} danger`, disabled: context.busy}),
  ];
}

/** @param {Api.Table} t */
function nameCell(t) {
  const {verified} = t;
  /** @param {string} message which need not name the table again */
  const about = message => prose(message.startsWith(`table ${t.table}`) ? message.slice(`table ${t.table}`.length).replace(/^[:, ]+/, '') : message);
  const notes = [
    t.set_aside_rows && `${plural(t.set_aside_rows, 'row')} set aside`,
    t.replaced_values && `${plural(t.replaced_values, 'value')} with characters replaced`,
    verified && `verified ${ago(verified.at)}: ${verified.error || (verified.unrepaired ? `${plural(verified.unrepaired, 'row')} left differing` : 'equal')}`,
  ].filter(Boolean);
  return [h('strong', '', t.table), t.error && h('p', 'why bad', about(t.error)), t.warning && h('p', 'why warn', about(t.warning)), notes.length > 0 && h('p', 'hint', notes.join(' · '))];
}

/** @param {Api.Table} t */
function copyCell(t) {
  if (t.state !== 'copying' || !t.estimated_rows) return count(t.copied_rows);
  return [progress(t.copied_rows, t.estimated_rows, `Copy of ${t.table}`), h('div', 'hint', `${count(t.copied_rows)} of about ${count(t.estimated_rows)}`)];
}

/** @param {Context} context */
export function tablesCard(context) {
  const filter = {search: '', state: '', target: '', offset: 0, limit: pageSize};
  /**
   * Only of the rows that are shown, so that nothing is done to one that is out of sight.
   * @type {Set<string>}
   */
  const selected = new Set();
  const several = () => context.pipeline.targets.length > 1;

  /** @param {Partial<typeof filter>} change */
  function show(change) {
    Object.assign(filter, {offset: 0}, change);
    selected.clear();
    list.refresh();
  }

  /** @param {Api.Table[]} tables @param {boolean} on */
  function choose(tables, on) {
    for (const t of tables) on ? selected.add(keyOf(t)) : selected.delete(keyOf(t));
    list.redraw();
  }

  /** @param {Api.Tables} page @returns {Dom.Child} */
  function view({total, tables}) {
    if (tables.length === 0 && filter.offset > 0) show({});
    if (tables.length === 0) {
      return filter.search || filter.state ? empty('search', 'No table matches', 'Change the search or the state.')
        : empty('database', 'No tables to show yet', context.pipeline.started ? 'They appear once the run has looked at the source.' : 'They appear when the pipeline is started.');
    }
    const chosen = tables.filter(t => selected.has(keyOf(t)));
    const all = chosen.length === tables.length;
    return [
      table('Tables', [
        may('operator') && {
          title: tick(all, on => choose(tables, on), {'aria-label': 'Select all that are shown', indeterminate: !all && chosen.length > 0}),
          class: 'tick', cell: t => tick(selected.has(keyOf(t)), on => choose([t], on), {'aria-label': `Select ${t.table}`}),
        },
        {title: 'Table', class: 'wide', cell: nameCell},
        several() && {title: 'Target', cell: t => t.target},
        {title: 'State', cell: t => stateBadge(t.state)},
        {title: 'Copied', class: 'number optional', cell: copyCell},
        {title: 'Changes', class: 'number optional', cell: t => count(t.changes)},
        {title: 'Rows/s', class: 'number optional', cell: t => rate(t.rate)},
        {title: 'Backlog', class: 'number optional', cell: t => count(t.backlog)},
        {title: 'Lag', class: 'number', cell: t => duration(t.lag_seconds)},
        may('operator') && {title: unseen('Actions'), class: 'end', cell: t => menu(`Actions for ${t.table}`,
          linkButton('Watch its changes', pipelineURL(context.name, 'changes', {table: t.table}), {icon: 'pulse'}), tableActions(context, [t]))},
      ], tables, keyOf),
      chosen.length > 0 && h('div', {class: 'selection', role: 'group', 'aria-label': 'Selected tables'},
        h('strong', '', `${count(chosen.length)} selected`), tableActions(context, chosen, 'small')),
      total > pageSize && h('footer', 'card-footer',
        h('span', 'muted', `${count(filter.offset + 1)}–${count(filter.offset + tables.length)} of ${count(total)}`),
        button('Previous', () => show({offset: filter.offset - pageSize}), {kind: 'small', disabled: filter.offset === 0}),
        button('Next', () => show({offset: filter.offset + pageSize}), {kind: 'small', disabled: filter.offset + pageSize >= total})),
    ];
  }

  const list = live(context.signal, 1500, () => context.api.tables(filter), view);
  const search = debounce(150, () => show({}));
  const filters = h('div', 'actions');
  function drawFilters() {
    const states = [...new Set([...Object.keys(context.pipeline.states), filter.state])].filter(Boolean).sort();
    /** @type {(all: string, values: string[], text: (value: string) => string) => [string, string][]} */
    const options = (all, values, text) => ['', ...values].map(value => [value, value ? text(value) : all]);
    patch(filters,
      select(options('Any state', states, label), filter.state, state => show({state}), {'aria-label': 'State'}),
      several() && select(options('Any target', context.pipeline.targets.map(t => t.name), String), filter.target, target => show({target}), {'aria-label': 'Target'}));
  }
  drawFilters();
  context.addEventListener('change', drawFilters);

  return h('section', 'card',
    h('header', 'card-header', h('div', 'titles', h('h2', '', 'Tables')), searchBox('Search tables', text => {
      filter.search = text.trim();
      search();
    }), filters),
    list.node);
}
