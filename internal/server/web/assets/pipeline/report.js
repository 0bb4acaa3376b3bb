// The outcome of a comparison.
import {h} from '../lib/dom.js';
import {count, label, moment, plural} from '../lib/format.js';
import {prose} from '../lib/prose.js';
import {badge, table} from '../lib/views.js';

/** A pipeline may have thousands of tables, each with a thousand rows listed. */
const limits = {tables: 200, rows: 1000};

/** @param {Api.TableReport} t */
const found = t => t.missing + t.extra + t.different;

/** @param {Api.TableReport} t */
export const left = t => found(t) - (t.repaired ?? 0);

/** @param {Api.TableReport} t */
function verdict(t) {
  if (t.error) return badge('not compared', 'bad');
  if (left(t) > 0) return badge('differs', 'warn');
  return badge(found(t) > 0 ? 'repaired' : 'equal', 'good');
}

/** @param {Api.TableReport} t */
function notes(t) {
  return [
    t.note,
    t.unsettled && `${plural(t.unsettled, 'row')} changed too often to be compared`,
    t.others && `${plural(t.others, 'row')} that only the target has`,
    t.since && `partly read at ${moment(t.since)}`,
  ].filter(Boolean).join(' · ');
}

/** @type {Record<string, string>} */
const meanings = {missing: 'Missing from the target', extra: 'Only on the target'};

/** @param {Api.Report} report */
export function reportView(report) {
  const weight = (/** @type {Api.TableReport} */ t) => t.error ? Number.MAX_SAFE_INTEGER : found(t);
  const tables = [...report.tables].sort((a, b) => weight(b) - weight(a));
  const rows = tables.flatMap(t => t.differences.map(d => ({table: t.table, ...d})));
  const total = tables.reduce((sum, t) => sum + found(t), 0);
  const listed = rows.slice(0, limits.rows);
  return [
    rows.length > 0 && h('section', {class: 'card', key: 'rows'},
      table('Differing rows', [
        {title: report.equal ? 'Row that differed' : 'Differing row', class: 'wide', cell: d => [h('code', '', d.key), d.count > 1 && ` × ${count(d.count)}`]},
        {title: 'Table', class: 'wide', cell: d => d.table},
        {title: 'Difference', class: 'wide', cell: d => meanings[d.kind] ?? [label(d.kind), d.columns && [' in ', h('strong', '', d.columns.join(', '))]]},
      ], listed),
      listed.reduce((sum, d) => sum + d.count, 0) < total && h('footer', 'card-footer muted', `These are the first of ${count(total)}.`)),
    h('section', {class: 'card', key: 'tables'},
      table('Compared tables', [
        {title: 'Table', class: 'wide', cell: t => [h('strong', '', t.table), t.error && h('p', 'why bad', prose(t.error)), h('p', 'hint', notes(t))]},
        {title: 'Result', cell: verdict},
        {title: 'Source rows', class: 'number', cell: t => count(t.source_rows)},
        {title: 'Target rows', class: 'number optional', cell: t => count(t.target_rows)},
        {title: 'Missing', class: 'number optional', cell: t => count(t.missing)},
        {title: 'Extra', class: 'number optional', cell: t => count(t.extra)},
        {title: 'Different', class: 'number optional', cell: t => count(t.different)},
      ], tables.slice(0, limits.tables), t => t.table),
      tables.length > limits.tables && h('footer', 'card-footer muted', `And ${plural(tables.length - limits.tables, 'table')} more, with no more differences than these.`)),
  ];
}
