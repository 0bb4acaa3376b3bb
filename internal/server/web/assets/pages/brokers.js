import {api} from '../lib/api.js';
import {button, field, input} from '../lib/controls.js';
import {ask, tell} from '../lib/dialog.js';
import {h} from '../lib/dom.js';
import {moment} from '../lib/format.js';
import {may} from '../lib/http.js';
import {live, refreshAll} from '../lib/live.js';
import {menu} from '../lib/menu.js';
import {badge, code, empty, pageHeader, table, unseen, when} from '../lib/views.js';

const tones = {pending: 'warn', approved: 'good', revoked: ''};

async function add() {
  const made = await api.joinCode();
  tell('Add a broker', [
    h('p', '', 'On ASE’s host, run this as the broker’s user, and with its --state:'), code(`syphon broker join ${made.url}`, 'the command'),
    h('p', '', `It asks for this code, which works once, until ${moment(made.expires)}. The broker then waits here for approval.`), code(made.code, 'the code')]);
}

/** @param {Api.Broker} broker */
function approve(broker) {
  const address = input({required: true, value: broker.address}), sources = input({required: true, value: broker.sources.join(', ')});
  ask({
    title: `Approve ${broker.address}?`, confirm: 'Approve broker',
    body: [
      h('p', '', `It joined from ${broker.joined_from}. Approve it only if its host has printed this fingerprint:`), code(broker.fingerprint, 'the fingerprint'),
      field('Address', address, 'Where Syphon’s servers reach it.'),
      field('Sources', sources, 'Each a host or HOST:PORT, as pipelines write it. Only their pipelines may use it.'),
    ],
    action: () => api.approveBroker(broker.fingerprint, {address: address.value, sources: sources.value.split(/[\s,]+/).filter(Boolean)}).then(refreshAll),
  });
}

/** @param {Api.Broker} broker */
function revoke({address, fingerprint}) {
  ask({
    title: `Revoke ${address}?`, confirm: 'Revoke broker', danger: true,
    body: h('p', '', 'Pipelines that need it wait until a broker is approved again, and their sources’ logs grow meanwhile.'),
    action: () => api.revokeBroker(fingerprint).then(refreshAll),
  });
}

/** @param {Api.Broker} broker */
function remove({address, fingerprint}) {
  ask({
    title: `Remove ${address}?`, confirm: 'Remove broker', danger: true,
    body: h('p', '', 'To come back, it must join with a new code.'),
    action: () => api.removeBroker(fingerprint).then(refreshAll),
  });
}

/** @param {Api.Broker} broker */
function actions(broker) {
  return menu(`Actions for ${broker.address}`, ...broker.state === 'approved'
    ? [button('Change…', () => approve(broker)), button('Revoke…', () => revoke(broker), {kind: 'danger'})]
    : [button('Approve…', () => approve(broker)), button('Remove…', () => remove(broker), {kind: 'danger'})]);
}

/** @param {Dom.Visit} visit */
export function brokersPage(visit) {
  return [
    pageHeader('Brokers', 'A broker runs on ASE’s host, and serves its device files to log scans.', may('admin') && button('Add a broker', add, {kind: 'primary', icon: 'plus'})),
    live(visit.signal, 3000, api.brokers, brokers => h('section', 'card', !brokers.length
      ? empty('database', 'No broker has joined', 'Only a log scan of tables that are not marked needs one.')
      : table('Brokers', [
        {title: 'Broker', cell: b => h('strong', '', b.address)},
        {title: 'State', cell: b => badge(b.state, tones[b.state])},
        {title: 'Sources', class: 'optional', cell: b => b.sources.join(', ')},
        {title: 'Fingerprint', class: 'optional', cell: b => h('span', {class: 'value', title: b.fingerprint}, `${b.fingerprint.slice(0, 23)}…`)},
        {title: 'Joined', class: 'optional', cell: b => when(b.joined)},
        may('admin') && {title: unseen('Actions'), class: 'end', cell: actions},
      ], brokers, b => b.fingerprint))).node,
  ];
}
