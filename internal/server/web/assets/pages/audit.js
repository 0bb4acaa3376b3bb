import {api} from '../lib/api.js';
import {linkButton} from '../lib/controls.js';
import {h} from '../lib/dom.js';
import {moment} from '../lib/format.js';
import {live} from '../lib/live.js';
import {badge, empty, pageHeader, table} from '../lib/views.js';

const pageSize = 100;

/** @param {number} status */
function outcome(status) {
  if (status === 0) return badge('no reply');
  if (status < 400) return status === 202 ? badge('accepted', 'good') : badge('done');
  return badge(`${status < 500 ? 'refused' : 'failed'} (${status})`, status < 500 ? 'warn' : 'bad');
}

/** @param {Dom.Visit} visit */
export function auditPage(visit) {
  const before = Number(visit.query.get('before')) || undefined;
  return [
    pageHeader('Audit log', 'Every call that changed something, read rows or settings, or was refused.', !!before && linkButton('Newest', '#/audit')),
    live(visit.signal, before ? 0 : 10000, () => api.audit(before), entries => h('section', 'card',
      entries.length === 0 ? empty('list', 'No entries', 'There is nothing earlier than this.') : table('Audit log', [
        {title: 'Time', class: 'whole', cell: e => moment(e.at)},
        {title: 'User', cell: e => [h('strong', '', e.user), h('div', 'hint', e.address)]},
        {title: 'Action', class: 'whole', cell: e => h('code', '', e.action)},
        {title: 'Subject', class: 'wide', cell: e => [e.subject, h('div', 'hint', e.detail)]},
        {title: 'Outcome', cell: e => outcome(e.status)},
      ], entries, e => String(e.id)),
      entries.length >= pageSize && h('footer', 'card-footer', linkButton('Older', `#/audit?before=${entries.at(-1)?.id}`)))).node,
  ];
}
