import {button, input} from '../lib/controls.js';
import {h} from '../lib/dom.js';
import {plural} from '../lib/format.js';
import {prose} from '../lib/prose.js';
import {cardHeader, empty, notice, when} from '../lib/views.js';
import * as act from './actions.js';
import {jobNames} from './jobs.js';
import {left, reportView} from './report.js';

/** @param {import('./context.js').Context} context @param {Api.Job} job */
function summary(context, job) {
  const by = h('p', 'hint', `${jobNames[job.kind]} by ${job.user}, `, when(job.ended ?? job.began));
  const tables = job.report?.tables ?? [];
  const differing = tables.filter(t => left(t) > 0);
  const rows = plural(tables.reduce((sum, t) => sum + left(t), 0), 'row');
  if (job.state === 'done' && job.report?.equal) {
    return notice('good', [h('strong', '', job.message), by]);
  }
  return [
    (job.state !== 'done' || differing.length === 0) && notice(job.state === 'cancelled' ? 'warn' : 'bad', [h('p', '', prose(job.message || `It was ${job.state}.`)), by]),
    differing.length > 0 && notice('warn', [h('strong', '', `The target differs in ${rows} of ${plural(differing.length, 'table')}.`), by],
      button('Repair', () => act.verify(context.name, {target: context.target, tables: differing.map(t => t.table), repair: true}),
        {kind: 'primary', disabled: context.busy})),
  ];
}

/** @param {import('./context.js').Context} context */
export function verifyTab(context) {
  let names = '';
  function run() {
    const tables = names.split(',').map(name => name.trim()).filter(Boolean);
    return act.verify(context.name, {target: context.target, tables: tables.length ? tables : undefined});
  }
  return [
    context.region(() => h('section', 'card', cardHeader('Compare every row',
      'Reads both sides while they are in use, and changes nothing. A repair then writes the source’s rows over those that differ.',
      context.targetPicker('verify'),
      input({placeholder: 'All tables', 'aria-label': 'Tables to compare: names or patterns, with commas between', title: 'Names or patterns, with commas between'}, text => names = text),
      button('Verify now', run, {kind: 'primary', disabled: context.busy})))),
    context.afterJobs(() => context.lastJob('verify', 'repair'), job => job ? [summary(context, job), job.report && reportView(job.report)]
      : empty('check', 'Not verified yet', 'The last comparison shows here, with each row that differs.')).node,
  ];
}
