// The third step: each table's columns, types and key, with the DDL that they make.
import {trials} from '../lib/api.js';
import {button, checkbox, field, input, searchBox, select, tick} from '../lib/controls.js';
import {h, patch} from '../lib/dom.js';
import {count, product, reason} from '../lib/format.js';
import {debounce} from '../lib/live.js';
import {code, empty, loading, notice, table} from '../lib/views.js';
import {kindOf} from './address.js';
import {set} from './draft.js';
import {listbox} from './listbox.js';
import {fullName} from './selection.js';
import {objectName, withCatalog} from './tables.js';

/** The most that the server previews at once. */
const batch = 100;

/**
 * Whether a name in an entry is a column's. As in the engine, its case counts only if
 * another column has it exactly.
 * @param {Api.TablePreview} preview @param {string} column
 * @returns {(name: string) => boolean}
 */
function naming(preview, column) {
  return name => name === column || (name.toLowerCase() === column.toLowerCase() && !preview.columns.some(c => c.name === name));
}

/**
 * @param {Api.TablePreview} preview
 * @param {Keys.Table} entry
 * @param {(change: (entry: Keys.Table) => void) => void} edit
 */
function columnTable(preview, entry, edit) {
  /** @type {(list: string[] | undefined, column: string) => boolean} */
  const has = (list, column) => list?.some(naming(preview, column)) ?? false;
  /** @type {(list: string[] | undefined, column: string, on: boolean) => string[]} */
  const toggled = (list = [], column, on) => [...list.filter(name => !naming(preview, column)(name)), ...on ? [column] : []];
  /** @param {string} column */
  const included = column => (!entry.columns || has(entry.columns, column)) && !has(entry.exclude, column);
  const key = entry.key ?? preview.key;

  /** @param {string} column @param {boolean} on */
  const include = (column, on) => edit(own => {
    if (on && own.columns) own.columns = toggled(own.columns, column, true);
    set(own, 'exclude', toggled(own.exclude, column, !on));
  });

  /**
   * The default shows as the placeholder.
   * @param {'rename' | 'types'} map
   * @param {Api.ColumnPreview} c
   * @param {string} label
   * @param {string} placeholder
   */
  function override(map, c, label, placeholder) {
    const mine = naming(preview, c.name);
    const value = Object.entries(entry[map] ?? {}).find(([name]) => mine(name))?.[1] ?? '';
    return input({class: 'small mono', 'aria-label': `${label} of ${c.name}`, value, placeholder, disabled: !included(c.name)}, text => edit(own => {
      const others = Object.entries(own[map] ?? {}).filter(([name]) => !mine(name));
      set(own, map, Object.fromEntries(text ? [...others, [c.name, text]] : others));
    }));
  }

  return h('div', 'boxed columns', table('Columns', [
    {title: 'Copy', class: 'tick', cell: c => tick(included(c.name), on => include(c.name, on), {'aria-label': `Copy ${c.name}`})},
    {title: 'Key', class: 'tick', cell: c => tick(has(key, c.name), on => edit(own => set(own, 'key', toggled(key, c.name, on))), {'aria-label': `${c.name} is in the key`})},
    {title: 'Source column', class: 'wide', cell: c => [h('strong', '', c.name), ' ',
      h('span', 'hint mono', c.source_type, c.nullable ? '' : ' not null'), !c.readable && h('p', 'why bad', 'This type cannot be read; leave it out.')]},
    {title: 'Target name', cell: c => override('rename', c, 'Target name', c.target)},
    {title: 'Target type', cell: c => override('types', c, 'Target type', c.target_type)},
  ], preview.columns, c => c.name));
}

/** @param {import('./page.js').Wizard} wizard */
export function columnsStep(wizard) {
  const {draft, next, back} = wizard;
  return withCatalog(wizard, selection => {
    const chosen = selection.objects.filter(o => selection.chosen.has(o));
    const footer = h('div', 'actions', button('Back', back), button('Continue', next, {kind: 'primary'}));
    const [first] = chosen;
    if (!first) return [empty('database', 'No table is chosen', 'Go back and choose some.'), footer];
    let current = first;
    const targets = draft.targets.filter(t => t.url).map(t => t.name ?? kindOf(t.url ?? ''));
    let target = targets[0];
    /** @type {Map<string, Api.TablePreview>} */
    const previews = new Map();
    let fault = '', asked = 0;
    const panel = h('div', 'stack');

    const list = listbox({
      label: 'Chosen tables', multiple: false,
      selected: (/** @type {Api.Object} */ o) => o === current,
      row(o) {
        const preview = previews.get(fullName(o));
        return [objectName(o), preview?.error ? h('span', 'tag bad', 'fault') : preview?.key.length === 0 && h('span', 'tag warn', 'no key')];
      },
      pick(o) {
        current = o;
        draw();
        refresh();
      },
    });

    /** @param {Api.Object[]} objects */
    async function load(objects) {
      const mine = ++asked;
      try {
        const found = await trials.preview({...draft.trial(), tables: objects.map(fullName), target: targets.length > 1 ? target : undefined});
        for (const preview of found) {
          if (mine === asked || !previews.has(preview.table)) previews.set(preview.table, preview);
        }
        if (mine === asked) fault = '';
      } catch (error) {
        if (mine === asked) fault = reason(error);
      }
      draw();
    }
    const refresh = debounce(200, () => load([current]));

    /** @param {(entry: Keys.Table) => void} change */
    function edit(change) {
      change(selection.own(current));
      draw();
      refresh();
      draft.changed();
    }

    /** @param {Api.TablePreview} preview @param {Keys.Table} entry */
    function details(preview, entry) {
      const capture = draft.source.capture ?? (kindOf(draft.source.url ?? '') === 'ase' ? 'triggers' : 'dbtran');
      const keyless = preview.key.length === 0 && !preview.view && capture !== 'none';
      return [
        keyless && capture === 'triggers' && notice('warn', 'With no key it is copied once, and not followed. Tick the columns that identify a row.'),
        keyless && capture !== 'triggers' && checkbox('Lock it while it is copied', entry.lock ?? false, on => edit(own => set(own, 'lock', on)), 'A table with no key needs that, to be followed.'),
        columnTable(preview, entry, edit),
        h('div', 'fields',
          field('Target table', input({class: 'mono', value: entry.target ?? '', placeholder: preview.target}, text => edit(own => set(own, 'target', text)))),
          field('Only rows where', input({class: 'mono', value: entry.where ?? '', placeholder: 'All rows'}, text => edit(own => set(own, 'where', text))))),
        preview.ddl && h('div', {class: 'stack tight', key: 'ddl'},
          h('div', 'toolbar', h('h3', 'grow', `What is created in ${product(target ?? 'postgres')}`),
            targets.length > 1 && select(targets.map(name => [name, name]), target ?? '', name => {
              target = name;
              load([current]);
            }, {'aria-label': 'Target', class: 'small'})),
          code(preview.ddl, 'DDL')),
      ];
    }

    function draw() {
      const preview = previews.get(fullName(current)), entry = selection.chosen.get(current);
      const error = fault || preview?.error;
      list.draw();
      patch(panel, h('div', {class: 'stack', key: fullName(current)},
        h('div', 'toolbar', h('h3', 'grow wide', fullName(current)), preview && !preview.view && h('span', 'hint', `about ${count(preview.estimated_rows)} rows`)),
        preview && entry ? details(preview, entry) : !error && loading(),
        error && notice('bad', error)));
    }

    list.node.dataset.empty = 'No table matches.';
    list.show(chosen);
    draw();
    load(chosen.slice(0, batch));
    return [
      h('div', 'split',
        h('div', 'stack tight', searchBox('Search', text => list.show(chosen.filter(o => fullName(o).toLowerCase().includes(text.trim().toLowerCase())))), list.node),
        panel),
      footer,
    ];
  });
}
