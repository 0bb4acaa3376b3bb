// The draft as YAML, beside the steps. It reaches the keys that have no field.
import {trials} from '../lib/api.js';
import {button, form, selectLine, submit} from '../lib/controls.js';
import {fill, h} from '../lib/dom.js';
import {reason} from '../lib/format.js';
import {Failure} from '../lib/http.js';
import {debounce} from '../lib/live.js';
import {notice} from '../lib/views.js';

export const secretsLost = 'The server sends no password or key back, so enter them in the steps for the source and the target.';

/** @param {import('./draft.js').Draft} draft @param {() => void} replaced called when the document is another */
export function yamlPanel(draft, replaced) {
  const text = h('textarea', {class: 'yaml', 'aria-label': 'YAML', spellcheck: false, wrap: 'off', rows: 22, required: true});
  const news = h('div', 'outcome');
  /** What the draft was last written as. The text differs once the user has typed. */
  let written = '';
  let asked = 0;
  const edited = () => text.value !== written;

  async function write() {
    if (node.hidden || edited()) return;
    const mine = ++asked;
    try {
      const {yaml = ''} = draft.fingerprint() === '{}' ? {} : await trials.convert(draft.trial());
      if (mine !== asked || edited()) return;
      text.value = yaml;
      written = text.value;
      fill(news);
    } catch (error) {
      fill(news, notice('warn', reason(error)));
    }
  }

  async function apply() {
    let lost;
    try {
      lost = await draft.read(text.value);
    } catch (error) {
      if (error instanceof Failure && error.line) selectLine(text, error.line);
      throw error;
    }
    written = text.value;
    replaced();
    await write();
    if (lost) fill(news, notice('warn', secretsLost));
  }

  function discard() {
    text.value = written;
    return write();
  }

  const node = h('aside', {class: 'card padded stack tight', hidden: true, 'aria-label': 'YAML editor'},
    h('h2', '', 'YAML'), h('p', 'hint', 'It follows the steps. Apply takes what you type here into them.'),
    form(apply, [text, news], [submit('Apply', ''), button('Discard', discard, {kind: 'quiet'})]));
  draft.addEventListener('change', debounce(300, write));

  return {
    node,
    edited,
    /** @param {boolean} open */
    show(open) {
      node.hidden = !open;
      write();
    },
  };
}
