// One SELECT on the source or a target.
import {field, form, input, select, submit} from '../lib/controls.js';
import {fill, h} from '../lib/dom.js';
import {plural, product} from '../lib/format.js';
import {events} from '../lib/http.js';
import {cardHeader, cellValue, table} from '../lib/views.js';

/**
 * The last query of each pipeline, so that a look at another tab does not lose it.
 * @type {Map<string, string>}
 */
const drafts = new Map();
events.addEventListener('session', () => drafts.clear());

/** @param {Api.QueryResult} result */
function resultView({columns, rows, truncated}) {
  return h('section', 'card result',
    table('Result', columns.map((name, i) => ({title: name, cell: (/** @type {(string | null)[]} */ row) => cellValue(row[i] ?? null)})), rows),
    h('footer', {class: 'card-footer muted', role: 'status'}, truncated ? `The first ${plural(rows.length, 'row')}; there are more.` : plural(rows.length, 'row')));
}

/** @param {import('./context.js').Context} context */
export function queryTab({name, pipeline, api}) {
  /** @type {[string, string][]} */
  const targets = pipeline.targets.filter(t => t.sql).map(t => [t.name, `Target: ${t.name === t.kind ? product(t.kind) : t.name}`]);
  const side = select([['', `Source: ${product(pipeline.source.kind)}`], ...targets], '');
  const rows = input({type: 'number', value: '200', min: 1, max: 10000, required: true});
  const seconds = input({type: 'number', value: '10', min: 1, max: 60, required: true});
  /** @type {HTMLTextAreaElement} */
  const sql = h('textarea', {
    rows: 6, required: true, spellcheck: false, placeholder: 'select …', value: drafts.get(name) ?? '',
    oninput: () => drafts.set(name, sql.value),
    onkeydown(event) {
      if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) sql.form?.requestSubmit();
    },
  });
  const result = h('div', 'stack');
  async function run() {
    fill(result);
    fill(result, resultView(await api.query({
      sql: sql.value, side: side.value ? 'target' : 'source', target: side.value || undefined, rows: rows.valueAsNumber, seconds: seconds.valueAsNumber,
    })));
  }
  return [
    h('section', 'card', cardHeader('Query', 'One read-only SELECT, with the pipeline’s login. It is written to the audit log.'),
      h('div', 'padded', form(run,
        [h('div', 'fields', field('Database', side), field('Row limit', rows), field('Time limit, in seconds', seconds)), field('SQL', sql)],
        [submit('Run query'), h('span', 'hint', 'or Ctrl+Enter')]))),
    result,
  ];
}
