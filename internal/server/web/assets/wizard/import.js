// A pipeline from a file.
import {api} from '../lib/api.js';
import {filePicker, selectLine} from '../lib/controls.js';
import {ask} from '../lib/dialog.js';
import {fill, h} from '../lib/dom.js';
import {Failure} from '../lib/http.js';
import {go, pipelineURL} from '../lib/route.js';
import {toast} from '../lib/toast.js';
import {Draft, kept} from './draft.js';

/** @type {Keys.Pipeline | undefined} */
let waiting;

/** The document that an import has left for the wizard, once. */
export function takeImport() {
  const document = waiting;
  waiting = undefined;
  return document;
}

/**
 * An export has no secrets, so the wizard opens on it to ask for them.
 * @param {string} yaml
 */
async function load(yaml) {
  if (yaml.includes(kept)) {
    const draft = new Draft();
    await draft.read(yaml);
    waiting = draft.document;
    return go('#/new');
  }
  const {name} = await api.addPipeline({yaml});
  toast(`Imported ${name}. It has not been started.`);
  go(pipelineURL(name));
}

export function importDialog() {
  const text = h('textarea', {class: 'yaml', 'aria-label': 'YAML', spellcheck: false, wrap: 'off', rows: 12, required: true, placeholder: 'name: orders\nsource:\n  url: ase://…'});
  const note = h('span', {class: 'hint', role: 'status'}, 'or paste it below');
  ask({
    title: 'Import a pipeline file', confirm: 'Import',
    body: [h('div', 'toolbar', filePicker('Choose file', content => text.value = content, message => fill(note, message)), note), text],
    async action() {
      try {
        await load(text.value);
      } catch (error) {
        if (error instanceof Failure && error.line) selectLine(text, error.line);
        throw error;
      }
    },
  });
}
