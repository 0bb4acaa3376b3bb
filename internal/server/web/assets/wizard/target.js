// The fourth step: where the rows go.
import {api} from '../lib/api.js';
import {button, checkbox, choices, field, form, input, select, submit} from '../lib/controls.js';
import {h, patch} from '../lib/dom.js';
import {product} from '../lib/format.js';
import {isFile} from './address.js';
import {Connection} from './connection.js';
import {altered, set} from './draft.js';

const kinds = ['postgres', 'sqlanywhere', 'kafka', 'sqlite', 'jsonl'];
const mostTargets = 4;

/**
 * Whether a kind of target holds tables, rather than a stream of events.
 * @param {string} kind
 */
export const isSQL = kind => kind !== 'kafka' && kind !== 'jsonl';

/** @param {Keys.Target} target @param {Connection} connection @param {boolean} several @param {boolean} shared @returns {Dom.Child} */
function targetFields(target, connection, several, shared) {
  const {kind} = connection;
  /** @template {keyof Keys.Target} K @param {K} key @param {Keys.Target[K]} value */
  function edit(key, value) {
    set(target, key, value);
    connection.changed();
  }
  /** @param {string} next */
  function setKind(next) {
    if (next !== 'kafka') delete target.kafka;
    if (next !== 'postgres' && next !== 'sqlanywhere') delete target.schema;
    if (!isSQL(next)) delete target.on_refused;
    if (!isSQL(next)) delete target.existing;
    connection.kind = next;
  }
  const offered = kinds.filter(k => !shared || !isFile(k) || k === kind);
  return [
    choices('Kind', offered.map(k => [k, product(k)]), kind, setKind),
    connection.fields(),
    kind === 'kafka' && h('div', {class: 'fields', key: 'kafka'},
      field('Prefix of the topics', input({value: target.kafka?.prefix ?? '', placeholder: 'The pipeline’s name'}, text => edit('kafka', altered(target.kafka, 'prefix', text)))),
      connection.address?.user && field('Login method', select([['', 'Choose one'], ['scram-sha-512', 'SCRAM-SHA-512'], ['scram-sha-256', 'SCRAM-SHA-256'], ['plain', 'PLAIN']],
        target.kafka?.sasl?.toLowerCase() ?? '', sasl => edit('kafka', altered(target.kafka, 'sasl', sasl)), {required: true}))),
    connection.security(),
    isSQL(kind) && checkbox('Go on past a row that the target refuses', target.on_refused === 'set_aside', on => edit('on_refused', on ? 'set_aside' : ''),
      'It is set aside, for you to retry. Otherwise its table stops.'),
    h('details', 'more', h('summary', '', 'More options'), h('div', 'stack',
      connection.anywhereFields(),
      h('div', 'fields',
        (kind === 'postgres' || kind === 'sqlanywhere') && field(kind === 'postgres' ? 'One schema for all tables' : 'One owner for all tables',
          input({value: target.schema ?? '', placeholder: 'As on the source'}, text => edit('schema', text))),
        field('Letter case of names', select([['', `Default (${kind === 'postgres' ? 'lower' : 'keep'})`], ['lower', 'Lower'], ['keep', 'Keep']], target.names?.toLowerCase() ?? '', names => edit('names', names))),
        several && field('Name of this target', input({value: target.name ?? '', placeholder: kind}, text => edit('name', text)))))),
  ];
}

/** @param {import('./page.js').Wizard} wizard */
export function targetStep({draft, next, back}) {
  const fields = h('div', 'stack');
  let shared = false, at = 0;
  if (draft.targets.length === 0) draft.targets = [{}];
  /** @type {WeakMap<Keys.Target, Connection>} */
  const connections = new WeakMap();

  /** @param {Keys.Target} target */
  function connectionOf(target) {
    const connection = connections.get(target) ?? new Connection(target, kinds, changed);
    connections.set(target, connection);
    return connection;
  }

  function changed() {
    for (const target of draft.targets) {
      const {kind, address} = connectionOf(target);
      if (kind !== 'kafka' || !address || address.user) continue;
      // Their fields are hidden while there is no user.
      delete target.password;
      set(target, 'kafka', altered(target.kafka, 'sasl', ''));
    }
    draw();
    draft.changed();
  }

  /** @param {Keys.Target[]} targets @param {number} shown */
  function arrange(targets, shown) {
    draft.targets = targets;
    at = shown;
    changed();
  }

  function draw() {
    const {targets} = draft, target = targets[at] ?? {};
    const several = targets.length > 1;
    patch(fields,
      several && h('div', {class: 'toolbar', role: 'group', 'aria-label': 'Targets'},
        targets.map((t, i) => h('button', {type: 'button', class: 'button small', 'aria-pressed': i === at, onclick: () => arrange(targets, i)},
          `${i + 1}. ${t.name ?? product(connectionOf(t).kind)}`)),
        h('span', 'grow'),
        button('Remove this target', () => arrange(targets.filter(t => t !== target), 0), {kind: 'small danger'})),
      h('div', {class: 'stack', key: String(at)}, targetFields(target, connectionOf(target), several, shared)),
      targets.length < mostTargets && h('div', 'add', button('Add another target', () => arrange([...targets, {}], targets.length), {kind: 'small', icon: 'plus'})));
  }

  function proceed() {
    const lacking = draft.targets.findIndex(t => !t.url);
    if (lacking >= 0) {
      arrange(draft.targets, lacking);
      throw new Error(`Target ${lacking + 1} has no address. Give it one, or remove it.`);
    }
    // Targets go by their kind, unless they are named.
    const names = new Set();
    for (const [i, target] of draft.targets.entries()) {
      const {kind} = connectionOf(target);
      if (!target.name && names.has(kind)) target.name = `${kind}-${i + 1}`;
      names.add(target.name ?? kind);
    }
    next();
  }

  draw();
  // The server itself refuses a file where state is shared, so a failure here costs only the early word.
  api.server().then(server => {
    shared = server.shared;
    draw();
  }, () => {});
  return form(proceed, fields, [button('Back', back), submit('Continue')]);
}
