// The steps that finish a migration.
import {button, checkbox} from '../lib/controls.js';
import {ask} from '../lib/dialog.js';
import {h} from '../lib/dom.js';
import {label, plural} from '../lib/format.js';
import {icon} from '../lib/icons.js';
import {prose} from '../lib/prose.js';
import {cardHeader, code, notice, table, when} from '../lib/views.js';
import {follow, jobNames} from './jobs.js';
import {reportView} from './report.js';

/** @typedef {import('./context.js').Context} Context */

/** @param {Context} context @param {Api.Cutover['step']} step @param {boolean} [full] */
async function run(context, step, full) {
  follow(await context.api.cutover({step, full, target: context.target}));
}

/** @param {Context} context */
function finish(context) {
  let full = false;
  ask({
    title: 'Cut over now?', confirm: 'Cut over', danger: true, action: () => run(context, 'finish', full),
    body: [
      h('p', '', 'The application must have stopped writing to the source. From here on, nothing that is written there reaches the target.'),
      checkbox('Compare every row again', full, on => full = on, 'Otherwise only those that have changed since the preparation. Choose it if bcp or writetext may have run.'),
    ],
  });
}

/** @param {Context} context */
function undo(context) {
  ask({
    title: 'Undo the cutover?', confirm: 'Undo cutover', danger: true, action: () => run(context, 'undo'),
    body: h('p', '', 'The pipeline follows the source again, and makes the target equal to it. Whatever the application has written to the target is lost.'),
  });
}

/** @param {string[]} statements */
function sql(statements) {
  return statements.length > 0 && h('details', 'more', h('summary', '', `${plural(statements.length, 'statement')} for the target`),
    code(statements.map(s => s.replace(/;?\s*$/, ';')).join('\n'), 'SQL'));
}

/** @param {number} number @param {boolean} done @param {string} title @param {string} text @param {Dom.Child} more @param {Dom.Child} action */
function step(number, done, title, text, more, action) {
  return h('li', '', h('span', `numeral ${done ? 'done' : ''}`, done ? [icon('check'), h('span', 'unseen', 'Done:')] : String(number)),
    h('div', 'text stack tight', h('h3', '', title), h('p', 'muted', text), more), action);
}

/** @param {Context} context @param {Api.CutoverPlan} plan */
function steps(context, plan) {
  const over = context.cutOver;
  const last = context.targetJobs.find(job => job.state === 'done' && job.kind.endsWith('cutover'));
  const prepared = over || last?.kind === 'prepare_cutover';
  const disabled = context.busy;
  return h('ol', 'procedure',
    step(1, prepared, 'Prepare, while the source is in use', 'Builds the indexes and compares every row, so that the cutover itself is short. Do it shortly before.',
      sql(plan.prepare), !over && button('Prepare', () => run(context, 'prepare'), {kind: prepared ? '' : 'primary', disabled})),
    step(2, over, 'Stop the application', 'The cutover refuses to go on while changes still arrive.', '', ''),
    step(3, over, 'Cut over', 'Delivers the last changes, proves both sides equal, and adds constraints, defaults and identities. Then start the application on the target.',
      sql([...plan.finish, ...plan.afterwards]),
      // One that failed after the point of no return has statements left, and is run again.
      h('div', 'actions',
        (!over || plan.finish.length + plan.afterwards.length > 0 && last?.kind !== 'cutover') && button('Cut over…', () => finish(context), {kind: prepared ? 'primary' : '', disabled}),
        over && button('Undo…', () => undo(context), {kind: 'danger', disabled}))));
}

/** @param {Api.Job} job */
function outcome(job) {
  return [
    notice(job.state === 'done' ? 'good' : 'bad', [h('strong', '', `${jobNames[job.kind]} ${job.state}`), job.message && h('p', '', prose(job.message)),
      h('p', 'hint', `By ${job.user}, `, when(job.ended ?? job.began))]),
    job.report && !job.report.equal && reportView(job.report),
  ];
}

/** @param {Context} context */
export function cutoverTab(context) {
  const plan = context.afterJobs(() => context.api.cutoverPlan(context.target), plan => [
    plan.unmet.map(text => notice('bad', text)),
    h('section', {class: 'card', key: 'steps'}, cardHeader('Finish the migration', 'Hands the target over to the application.', context.targetPicker('cutover')), steps(context, plan)),
    plan.left.length > 0 && h('section', {class: 'card', key: 'left'}, cardHeader('Not carried over', 'These have no exact equivalent on the target, and are yours to port.'),
      table('Not carried over', [
        {title: 'Kind', class: 'whole', cell: l => label(l.kind)},
        {title: 'Name', class: 'wide', cell: l => [h('strong', '', l.name), h('div', 'hint', l.table)]},
        {title: 'Detail', class: 'wide', cell: l => l.detail},
      ], plan.left)),
  ]);
  return [context.afterJobs(() => context.lastJob('prepare_cutover', 'cutover', 'undo_cutover'), job => job && outcome(job)).node, plan.node];
}
