// The last step: the name, how to begin, and a check of the whole.
import {trials} from '../lib/api.js';
import {button, choices, field, form, input, submit} from '../lib/controls.js';
import {ask} from '../lib/dialog.js';
import {fill, h, patch} from '../lib/dom.js';
import {findingsView} from '../lib/findings.js';
import {reason} from '../lib/format.js';
import {debounce} from '../lib/live.js';
import {loading, notice} from '../lib/views.js';
import {startChoices} from '../pipeline/actions.js';
import {kindOf} from './address.js';
import {set} from './draft.js';
import {isSQL} from './target.js';

/** @param {import('./page.js').Wizard} wizard */
export function startStep({draft, back, save, running}) {
  const {document} = draft;
  const fresh = draft.storedName === undefined;
  const fields = h('div', 'stack'), findings = h('div', 'outcome');
  /** @type {Api.From} */
  let from = 'stopped';
  let asked = 0;

  async function check() {
    const mine = ++asked;
    fill(findings, loading('Checking both sides'));
    const outcome = await trials.check(draft.trial()).then(found => findingsView(found, 'Both sides are ready.'), error => notice('bad', reason(error)));
    if (mine === asked) fill(findings, outcome);
  }
  const checkSoon = debounce(500, check);

  /** @param {() => void} change */
  function edit(change) {
    change();
    draw();
    draft.changed();
    checkSoon();
  }

  function draw() {
    const targets = draft.targets.filter(t => isSQL(kindOf(t.url ?? '')));
    patch(fields,
      fresh && h('div', 'fields', field('Name', input({value: document.name ?? '', required: true, maxlength: 63}, name => edit(() => set(document, 'name', name))),
        'Syphon’s objects on the source go by it, so it cannot be changed later.'), h('span')),
      !running && startChoices(from, chosen => from = chosen, fresh),
      targets.map(target => choices(`If a table ${targets.length > 1 ? `in ${target.name ?? kindOf(target.url ?? '')}` : 'on the target'} has rows already`, [
        ['refuse', 'Refuse', 'Nothing that is there is touched.'],
        ['merge', 'Merge', 'Rows with the same key are replaced, and the others stay.'],
        ['truncate', 'Empty it first', 'The rows that are there are lost.'],
      ], target.existing?.toLowerCase() ?? 'refuse', existing => edit(() => set(target, 'existing', existing)))));
  }

  /** @param {Api.Start} [start] */
  function confirm(start) {
    const losses = [
      draft.targets.some(t => t.existing === 'truncate') && !draft.emptied && 'Each table is emptied on the target before its first copy, and the rows that are there now are lost.',
      !fresh && start?.from === 'copy' && 'Each table that does not merge is emptied, and is incomplete until its copy ends.',
      !fresh && start?.from === 'now' && 'The changes that are waiting never reach the target.',
    ].filter(Boolean);
    if (losses.length === 0) return save(start);
    ask({title: 'Go ahead?', body: losses.map(loss => h('p', '', loss)), confirm: 'Go ahead', danger: true, action: () => save(start)});
  }

  draw();
  check();
  return form(() => confirm(running ? undefined : {from}),
    [fields, h('div', 'toolbar', h('h3', 'grow', 'Check'), button('Check again', check, {kind: 'small', icon: 'reload'})), findings],
    [button('Back', back), !running && button('Save without starting', () => save()), submit(running ? 'Save and restart' : fresh ? 'Create and start' : 'Save and start')]);
}
