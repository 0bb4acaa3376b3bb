// Modal dialogs. The browser's own element traps the focus, and gives it back.
import {button, form, submit} from './controls.js';
import {h, newID} from './dom.js';

/** @param {string} title @param {Dom.Child} content */
function open(title, content) {
  const id = newID();
  const dialog = h('dialog', {'aria-labelledby': id}, h('h2', {id}, title), content);
  const closed = new AbortController();
  addEventListener('hashchange', () => dialog.close(), {signal: closed.signal});
  dialog.addEventListener('close', () => {
    closed.abort();
    dialog.remove();
  });
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Asks before an action. The dialog stays, with the reason, if the action fails.
 * @param {object} question
 * @param {string} question.title
 * @param {Dom.Child} question.body
 * @param {string} question.confirm the button's text
 * @param {string} [question.cancel]
 * @param {boolean} [question.danger] something is lost by it
 * @param {() => unknown} question.action
 */
export function ask({title, body, confirm, cancel = 'Cancel', danger, action}) {
  const dialog = open(title, form(async () => {
    await action();
    dialog.close();
  }, body, [button(cancel, () => dialog.close()), submit(confirm, danger ? 'danger solid' : 'primary')]));
}

/** @param {string} title @param {Dom.Child} body */
export function tell(title, body) {
  const dialog = open(title, form(() => dialog.close(), body, submit('Done')));
}
