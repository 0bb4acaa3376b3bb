// The second step: which tables.
import {button, checkbox, searchBox, select} from '../lib/controls.js';
import {fill, h, patch} from '../lib/dom.js';
import {count, plural, reason} from '../lib/format.js';
import {loading, notice} from '../lib/views.js';
import {listbox} from './listbox.js';
import {fullName, isPattern, Selection} from './selection.js';

/**
 * Shows a step once the source's tables are listed.
 * @param {import('./page.js').Wizard} wizard
 * @param {(selection: Selection, relist: () => void) => Dom.Child} show
 */
export function withCatalog({draft, back}, show) {
  const node = h('div', 'stack');
  /** @param {boolean} [again] */
  function load(again) {
    fill(node, loading('Listing the source’s tables'));
    draft.objects(again).then(
      objects => fill(node, show(new Selection(draft.document, objects), () => load(true))),
      error => fill(node, notice('bad', reason(error), button('Try again', () => load(true))), h('div', 'actions', button('Back', back))));
  }
  load();
  return node;
}

/** @param {Api.Object} object */
export function objectName(object) {
  return h('span', {class: 'label', title: fullName(object)}, h('span', 'muted', `${object.owner}.`), object.name);
}

/** @param {import('./page.js').Wizard} wizard */
export function tablesStep(wizard) {
  const {draft, next, back} = wizard;
  return withCatalog(wizard, (selection, relist) => {
    const {objects} = selection;
    const names = objects.map(o => fullName(o).toLowerCase());
    const filter = {search: '', owner: '', chosen: false};
    let shown = objects;
    const status = h('div', 'toolbar'), entries = h('div', 'stack tight'), footer = h('div', 'actions');

    const list = listbox({
      label: 'Tables of the source', multiple: true,
      selected: (/** @type {Api.Object} */ o) => selection.chosen.has(o),
      pick: o => edit(() => selection.chosen.has(o) ? selection.remove([o]) : selection.add([o])),
      row(o) {
        const entry = selection.chosen.get(o);
        return [objectName(o), o.view && h('span', 'tag', 'view, copied only'), entry && isPattern(entry.name) && h('span', 'tag', `by ${entry.name}`)];
      },
    });

    /** @param {() => void} change */
    function edit(change) {
      change();
      draw();
      draft.changed();
    }

    /** @param {Partial<typeof filter>} change */
    function search(change) {
      Object.assign(filter, change);
      const words = filter.search.toLowerCase().split(/\s+/);
      const found = isPattern(filter.search) ? selection.matches(filter.search) : objects.filter((_, i) => words.every(word => names[i]?.includes(word)));
      shown = found.filter(o => (!filter.owner || o.owner === filter.owner) && (!filter.chosen || selection.chosen.has(o)));
      list.show(shown);
      draw();
    }

    /** @param {Keys.Table} entry @param {string} note */
    const chip = (entry, note) => h('li', {class: 'chip', key: entry.name}, h('code', '', entry.name), h('span', 'hint', note),
      button('', () => edit(() => selection.drop(entry)), {icon: 'close', kind: 'quiet small', label: `Remove ${entry.name}`}));

    function draw() {
      const tables = draft.document.tables ?? [];
      const patterns = tables.filter(entry => isPattern(entry.name) && !selection.idle.includes(entry));
      const offer = isPattern(filter.search) && shown.length > 0 && !tables.some(entry => entry.name === filter.search);
      const ticked = shown.filter(o => selection.chosen.has(o)).length;
      list.draw();
      patch(status,
        h('span', {class: 'muted grow whole', role: 'status'}, `${count(shown.length)} of ${count(objects.length)} shown, `, h('strong', '', `${count(selection.chosen.size)} chosen`)),
        offer && button('Add as a pattern', () => edit(() => selection.append([{name: filter.search}])), {kind: 'small', icon: 'plus'}),
        button('Choose all shown', () => edit(() => selection.add(shown)), {kind: 'small', disabled: ticked === shown.length}),
        button('Clear', () => edit(() => selection.remove(shown)), {kind: 'small', disabled: ticked === 0, label: 'Clear those shown'}),
        button('', relist, {icon: 'reload', kind: 'small', label: 'List the tables again'}));
      patch(entries,
        patterns.length + selection.idle.length > 0 && h('ul', 'chips', patterns.map(entry => chip(entry, 'and any that match later')),
          selection.idle.slice(0, 50).map(entry => chip(entry, 'matches nothing on this source'))));
      patch(footer, button('Back', back), button('Continue', next, {kind: 'primary', disabled: tables.length === 0}));
    }

    const owners = [...new Set(objects.map(o => o.owner))].sort();
    list.node.dataset.empty = objects.length ? 'No table matches.' : 'This login sees no tables in that database.';
    const box = searchBox(`Search ${plural(objects.length, 'table')}, or type a pattern such as dbo.order_*`, text => search({search: text.trim()}));
    box.classList.add('grow');
    box.addEventListener('keydown', event => event.key === 'ArrowDown' && list.node.focus());
    search({});
    return [
      h('div', 'toolbar', box,
        owners.length > 1 && select(['', ...owners].map(owner => [owner, owner || 'Any owner']), '', owner => search({owner}), {'aria-label': 'Owner'}),
        checkbox('Only chosen', false, chosen => search({chosen}))),
      status, list.node, entries, footer,
    ];
  });
}
