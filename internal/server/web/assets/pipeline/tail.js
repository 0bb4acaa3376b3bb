// The changes that the targets commit, as they do.
import {button, input} from '../lib/controls.js';
import {h, patch} from '../lib/dom.js';
import {clock} from '../lib/format.js';
import {live} from '../lib/live.js';
import {badge, cardHeader, cellValue, empty, table} from '../lib/views.js';

const kept = 200;

/** @type {Record<string, string>} */
const tones = {insert: 'good', update: 'info', delete: 'bad', truncate: 'warn'};

/** @param {Api.Cell[]} cells */
export function cellList(cells) {
  return h('dl', 'cells', cells.map(cell => h('div', cell.changed ? 'changed' : '', h('dt', '', cell.column),
    h('dd', '', cell.changed && [h('del', '', cellValue(cell.before ?? null)), ' → '],
      cell.unavailable ? h('span', 'null', 'not known') : cellValue(cell.value)))));
}

/** @param {import('./context.js').Context} context */
export function tailTab(context) {
  let only = context.visit.query.get('table') ?? '';
  let frozen = false;
  /**
   * Newest first.
   * @type {Api.Event[]}
   */
  let events = [];

  async function load() {
    if (frozen) return events;
    const asked = only;
    const fresh = await context.api.tail(asked, events[0]?.seq ?? 0);
    if (asked === only && !frozen) events = [...fresh.reverse(), ...events].slice(0, kept);
    return events;
  }

  const list = live(context.signal, 1000, load, shown => shown.length === 0
    ? empty('pulse', 'Waiting for changes', context.pipeline.started ? 'Those that a target commits from now on appear here.' : 'The pipeline is stopped. Start it to see any.')
    : table('Live changes', [
      {title: 'Time', class: 'whole optional', cell: e => clock(e.at)},
      {title: 'Change', cell: e => badge(e.op, tones[e.op])},
      {title: 'Table', class: 'wide named', cell: e => [h('strong', '', e.table), h('div', 'hint', e.key)]},
      context.pipeline.targets.length > 1 && {title: 'Target', cell: e => e.target},
      {title: 'Row', class: 'wide', cell: e => cellList(e.cells)},
    ], shown, e => String(e.seq)));

  const toggle = h('span');
  function drawToggle() {
    const control = button(frozen ? 'Go on' : 'Freeze', () => {
      frozen = !frozen;
      drawToggle();
      list.refresh();
    }, {icon: frozen ? 'play' : 'pause'});
    control.dataset.key = 'toggle';
    patch(toggle, control);
  }
  drawToggle();

  const filter = input({
    type: 'search', value: only, placeholder: 'Only owner.table', 'aria-label': 'Only this table',
    onchange() {
      only = filter.value.trim();
      events = [];
      list.refresh();
    },
  });
  return h('section', 'card', cardHeader('Live changes', `The last ${kept}, newest first. Under load they are a sample.`, filter, toggle), list.node);
}
