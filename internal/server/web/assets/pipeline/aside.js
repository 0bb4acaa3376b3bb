// The rows that the target has refused.
import {button} from '../lib/controls.js';
import {h} from '../lib/dom.js';
import {prose} from '../lib/prose.js';
import {cardHeader, empty, table, when} from '../lib/views.js';
import * as act from './actions.js';
import {cellList} from './tail.js';

/** @param {import('./context.js').Context} context */
export function asideTab(context) {
  /**
   * Where each page after the first begins, up to the one that is shown.
   * @type {string[]}
   */
  const starts = [];

  /** @param {string} [next] none for the page before */
  function turn(next) {
    next ? starts.push(next) : starts.pop();
    list.refresh();
  }

  /** @param {Api.SetAside} page @returns {Dom.Child} */
  const view = ({rows, next}) => h('section', 'card',
    cardHeader('Rows that the target refused', 'Mend the row on the source, or the target’s table. A retry then reads each row as it is now.',
      context.targetPicker('set-aside'),
      button('Retry all', () => act.retry(context.name, {target: context.target}), {kind: 'primary', disabled: context.busy || rows.length === 0})),
    rows.length === 0 ? empty('good', 'No rows are set aside', 'A refused row is kept here if the target is set to go on without it. Otherwise it stops its table.')
      : table('Set-aside rows', [
        {title: 'Row', class: 'wide', cell: r => [h('strong', '', r.table), ' ', h('code', '', r.key), h('p', 'why bad', prose(r.error))]},
        {title: 'Values', class: 'wide', cell: r => cellList(Object.entries(r.values).map(([column, value]) => ({column, value})))},
        {title: 'Since', class: 'whole optional', cell: r => when(r.at)},
      ], rows),
    (next || starts.length > 0) && h('footer', 'card-footer',
      button('Previous', () => turn(), {kind: 'small', disabled: starts.length === 0}), button('Next', () => turn(next), {kind: 'small', disabled: !next})));

  const list = context.afterJobs(() => context.api.setAside(context.target, starts.at(-1)), view);
  // Reading rows is audited, so they are read again only when their number has changed.
  let known = context.pipeline.set_aside_rows;
  context.addEventListener('change', () => {
    if (known !== context.pipeline.set_aside_rows) list.refresh();
    known = context.pipeline.set_aside_rows;
  });
  return list.node;
}
