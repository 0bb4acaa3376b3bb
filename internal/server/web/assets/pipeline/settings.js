// The pipeline's document as YAML, its check and selftest, and its removal.
import {button, form, linkButton, selectLine, submit} from '../lib/controls.js';
import {fill, h} from '../lib/dom.js';
import {findingsView} from '../lib/findings.js';
import {reason} from '../lib/format.js';
import {Failure} from '../lib/http.js';
import {icon} from '../lib/icons.js';
import {refreshAll} from '../lib/live.js';
import {pipelineURL} from '../lib/route.js';
import {toast} from '../lib/toast.js';
import {cardHeader, loading, notice} from '../lib/views.js';
import * as act from './actions.js';
import {selftestCard} from './selftest.js';

/** @typedef {import('./context.js').Context} Context */

/** @param {Context} context @param {Api.Document} stored */
function editor(context, stored) {
  const text = h('textarea', {class: 'yaml', 'aria-label': 'YAML', spellcheck: false, wrap: 'off', rows: 18, required: true, value: stored.yaml});
  context.visit.unsaved = () => text.value !== stored.yaml;
  /** @param {Api.Document} next */
  function show(next) {
    stored = next;
    text.value = next.yaml;
  }
  async function save() {
    try {
      show(await context.api.save({yaml: text.value, revision: stored.revision}));
    } catch (error) {
      if (error instanceof Failure && error.line) selectLine(text, error.line);
      throw error;
    }
    toast('Saved.');
    refreshAll();
  }
  return form(save, text, [submit('Save'), button('Revert', async () => show(await context.api.document())),
    h('span', 'hint', `A running pipeline restarts with it. ${act.restartNote(context.pipeline)}`)]);
}

/** @param {Context} context */
export function settingsTab(context) {
  const {name, api} = context;
  const document = h('div', 'padded', loading());
  api.document().then(stored => fill(document, editor(context, stored)), error => fill(document, notice('bad', reason(error))));
  const findings = h('div', 'padded');
  return [
    h('section', 'card',
      cardHeader('Document', ['The same keys as a pipeline file. A stored secret reads ', h('code', '', '${kept}'), '.'],
        h('a', {class: 'button', href: api.exportURL, download: true}, icon('download'), 'Export YAML'),
        linkButton('Edit in the wizard', pipelineURL(name, 'edit'), {icon: 'edit'})),
      document),
    h('section', 'card',
      cardHeader('Check', 'A check changes nothing, and lists what is unmet on either side. Setting up adds what capture lacks on the source.',
        button('Set up the source', () => act.setup(name, {})),
        button('Run check', async () => fill(findings, findingsView(await api.check(), 'Both sides are ready.')))),
      findings),
    selftestCard(context),
    h('section', 'card', cardHeader('Remove', 'Takes Syphon’s objects off the source, and forgets the pipeline. The copied rows stay.',
      button('Remove pipeline…', () => act.remove(name), {kind: 'danger', icon: 'trash'}))),
  ];
}
