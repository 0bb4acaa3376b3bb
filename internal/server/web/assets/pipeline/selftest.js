// The last selftest of a pipeline's source.
import {listingURL} from '../lib/api.js';
import {button} from '../lib/controls.js';
import {h} from '../lib/dom.js';
import {icon} from '../lib/icons.js';
import {prose} from '../lib/prose.js';
import {badge, cardHeader, notice, table, when} from '../lib/views.js';
import * as act from './actions.js';

/** @param {Api.Job} job one that has ended */
function outcome(job) {
  const notable = job.selftest?.cases.filter(c => c.outcome !== 'passed') ?? [];
  return [
    h('div', 'padded', notice(job.state === 'done' ? 'good' : job.state === 'failed' ? 'bad' : 'warn',
      [h('p', '', prose(job.message)), h('p', 'hint', `By ${job.user}, `, when(job.ended ?? job.began))],
      job.selftest?.listing && h('a', {class: 'button', href: listingURL(job.id), download: true}, icon('download'), 'Raw listing'))),
    notable.length > 0 && table('Cases that did not pass', [
      {title: 'Case', class: 'whole', cell: c => c.name},
      {title: 'Outcome', cell: c => badge(c.outcome)},
      {title: 'Fact', class: 'wide', cell: c => [c.fact, h('p', 'hint', prose(c.detail))]},
    ], notable, c => c.name),
  ];
}

/** @param {import('./context.js').Context} context */
export function selftestCard(context) {
  return h('section', 'card',
    cardHeader('Selftest', 'Tries what Syphon assumes on the source, in scratch tables. Log scanning starts only on a server build where this has passed.',
      button('Run selftest…', () => act.selftest(context.name))),
    context.afterJobs(() => context.lastJob('selftest'), job => job && outcome(job)).node);
}
