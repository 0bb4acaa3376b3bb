// The outcome of an action, in a corner.
import {h} from './dom.js';
import {icon} from './icons.js';
import {prose} from './prose.js';

export const toasts = h('div', {class: 'toasts', role: 'status'});

/**
 * Bad news stays until it is dismissed, and the rest goes by itself.
 * @param {string} text
 * @param {'good' | 'warn' | 'bad'} tone
 */
export function toast(text, tone = 'good') {
  /** @type {HTMLElement} */
  const node = h('div', `toast ${tone}`, icon(tone), h('p', '', prose(text)),
    h('button', {class: 'button quiet square', 'aria-label': 'Dismiss', onclick: () => node.remove()}, icon('close')));
  toasts.append(node);
  if (toasts.children.length > 3) toasts.firstChild?.remove();
  if (tone !== 'bad') setTimeout(() => node.remove(), 4000);
}
