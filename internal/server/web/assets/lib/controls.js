// Buttons and fields. Each has a label, and is the browser's own element.
import {fill, h} from './dom.js';
import {reason} from './format.js';
import {icon} from './icons.js';
import {prose} from './prose.js';
import {toast} from './toast.js';

/** @typedef {import('./icons.js').Icon} Icon */

/**
 * Marks an element as busy while work runs, and ignores it meanwhile. It is not disabled,
 * since that would drop the focus.
 * @param {Element} element
 * @param {() => unknown} work
 * @param {(error: unknown) => void} fail
 */
async function whileBusy(element, work, fail) {
  if (element.hasAttribute('aria-busy')) return;
  element.setAttribute('aria-busy', 'true');
  try {
    await work();
  } catch (error) {
    fail(error);
  } finally {
    element.removeAttribute('aria-busy');
  }
}

/**
 * @param {string} text
 * @param {() => unknown} action whose failure is shown
 * @param {{kind?: string, icon?: Icon, disabled?: boolean, label?: string}} options
 *   a kind is primary, danger, quiet or small; a label says more than the text
 */
export function button(text, action, options = {}) {
  return h('button', {
    type: 'button', key: text || options.label, class: `button ${options.kind ?? ''} ${text ? '' : 'square'}`,
    disabled: options.disabled, 'aria-label': options.label, title: text ? undefined : options.label,
    onclick: event => whileBusy(/** @type {Element} */ (event.currentTarget), action, error => toast(reason(error), 'bad')),
  }, options.icon && icon(options.icon), text);
}

/** @param {string} text @param {string} href @param {{kind?: string, icon?: Icon}} options */
export function linkButton(text, href, options = {}) {
  return h('a', {class: `button ${options.kind ?? ''}`, key: text, href}, options.icon && icon(options.icon), text);
}

/** @param {string} text @param {string} kind */
export function submit(text, kind = 'primary') {
  return h('button', {type: 'submit', class: `button ${kind}`}, text);
}

/**
 * A form that shows why its action failed, above its footer.
 * @param {() => unknown} action
 * @param {Dom.Child} fields
 * @param {Dom.Child} footer
 */
export function form(action, fields, footer) {
  const problem = h('div', {class: 'problem', role: 'alert'});
  const node = h('form', {
    class: 'stack',
    onsubmit(event) {
      event.preventDefault();
      fill(problem);
      whileBusy(node.querySelector('[type=submit]') ?? node, action, error => {
        fill(problem, h('div', 'notice bad', icon('bad'), h('div', 'text', prose(reason(error)))));
        problem.scrollIntoView({block: 'nearest'});
      });
    },
  }, fields, problem, h('div', 'actions', footer));
  return node;
}

/** @param {string} text @param {Element} control @param {Dom.Child} [hint] */
export function field(text, control, hint) {
  return h('label', 'field', h('span', 'name', text), control, hint && h('span', 'hint', hint));
}

/**
 * @param {Dom.Props} props
 * @param {(value: string) => void} [changed] called at each keystroke
 */
export function input(props, changed) {
  return h('input', {
    type: 'text', autocomplete: 'off', spellcheck: false, autocapitalize: 'off',
    oninput: event => changed?.(/** @type {HTMLInputElement} */ (event.target).value), ...props,
  });
}

/** @param {string} text @param {(value: string) => void} changed @param {string} value */
export function searchBox(text, changed, value = '') {
  return h('div', 'search', icon('search'), input({type: 'search', placeholder: text, 'aria-label': text, value}, changed));
}

/**
 * @template {string} T
 * @param {[T, string][]} options each a value and its text
 * @param {T} value
 * @param {(value: T) => void} [changed]
 * @param {Dom.Props} [props]
 */
export function select(options, value, changed, props) {
  return h('select', {...props, value, onchange: event => changed?.(/** @type {T} */ (/** @type {HTMLSelectElement} */ (event.target).value))},
    options.map(([option, text]) => h('option', {key: option, value: option}, text)));
}

/** @param {boolean} checked @param {(checked: boolean) => void} changed @param {Dom.Props} [props] */
export function tick(checked, changed, props) {
  return h('input', {...props, type: 'checkbox', checked, onchange: event => changed(/** @type {HTMLInputElement} */ (event.target).checked)});
}

/** @param {string} text @param {boolean} checked @param {(checked: boolean) => void} changed @param {string} [hint] */
export function checkbox(text, checked, changed, hint) {
  return h('label', 'check', tick(checked, changed), h('span', '', h('span', 'name', text), hint && h('span', 'hint', hint)));
}

/**
 * Radio buttons, as cards that explain themselves.
 * @template {string} T
 * @param {string} legend which no other group in the form has
 * @param {[T, string, string?][]} options each a value, its name, and what it means
 * @param {T} value
 * @param {(value: T) => void} changed
 */
export function choices(legend, options, value, changed) {
  return h('fieldset', 'choices', h('legend', '', legend), h('div', 'options', options.map(([option, name, meaning]) =>
    h('label', 'choice', h('input', {type: 'radio', name: legend, checked: option === value, onchange: () => changed(option)}),
      h('span', '', h('span', 'name', name), meaning && h('span', 'hint', meaning))))));
}

/** What the server takes as a document, and so as any part of one. */
const fileLimit = 1 << 20;

/**
 * Picks a text file, and reads it in the page.
 * @param {string} text
 * @param {(content: string) => void} chosen
 * @param {(message: string) => void} refused
 * @param {string} [label]
 */
export function filePicker(text, chosen, refused, label = text) {
  /** @param {Event} event */
  async function read(event) {
    const control = /** @type {HTMLInputElement} */ (event.target);
    const file = control.files?.[0];
    if (!file) return;
    if (file.size > fileLimit) return refused(`${file.name} is over 1 MB. Choose another file.`);
    const content = new Uint8Array(await file.arrayBuffer());
    const encoding = content[0] === 0xff ? 'utf-16le' : content[0] === 0xfe ? 'utf-16be' : 'utf-8';
    control.value = '';
    chosen(new TextDecoder(encoding).decode(content));
  }
  return h('label', 'button file', icon('upload'), text, h('input', {type: 'file', class: 'unseen', 'aria-label': label, onchange: read}));
}

/**
 * Puts the cursor on the line of an editor that the server found fault with.
 * @param {HTMLTextAreaElement} editor
 * @param {number} line
 */
export function selectLine(editor, line) {
  const lines = editor.value.split('\n');
  const start = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
  editor.focus();
  editor.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
  editor.scrollTop = editor.scrollHeight * (line - 3) / lines.length;
}
