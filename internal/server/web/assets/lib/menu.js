// A button that discloses more actions.
import {h} from './dom.js';
import {icon} from './icons.js';

/** @param {string} label @param {Dom.Child[]} items buttons and links */
export function menu(label, ...items) {
  return h('details', {class: 'menu', onkeydown: move},
    h('summary', {class: 'button square', 'aria-label': label, title: label, onclick: toggle}, icon('more')),
    h('div', 'items', items));
}

/**
 * The browser would open it only after this event, and so too late to place it for its first paint.
 * @param {Event} event
 */
function toggle(event) {
  event.preventDefault();
  /** @type {Element} */ (event.currentTarget).parentElement?.toggleAttribute('open');
  place();
}

/** The list is fixed, so that a table that scrolls does not clip it. */
function place() {
  const details = document.querySelector('.menu[open]');
  if (!details) return;
  const anchor = details.getBoundingClientRect();
  const {offsetWidth: width, offsetHeight: height} = /** @type {HTMLElement} */ (details.lastElementChild);
  const below = anchor.bottom + height + 12 < innerHeight;
  // On the root, since a patch would take a style off the list.
  const {style} = document.documentElement;
  style.setProperty('--menu-left', `${Math.max(8, anchor.right - width)}px`);
  style.setProperty('--menu-top', `${below ? anchor.bottom + 4 : Math.max(8, anchor.top - height - 4)}px`);
}

/** @param {KeyboardEvent} event */
function move(event) {
  const details = /** @type {HTMLDetailsElement} */ (event.currentTarget);
  if (event.key === 'Escape') return close(details);
  if (event.key !== 'ArrowDown' && event.key !== 'ArrowUp') return;
  event.preventDefault();
  details.open = true;
  place();
  const items = [.../** @type {NodeListOf<HTMLElement>} */ (details.querySelectorAll('.items > :is(a, button:enabled)'))];
  const at = items.findIndex(item => item === document.activeElement);
  items.at(event.key === 'ArrowDown' ? (at + 1) % items.length : Math.max(at, 0) - 1)?.focus();
}

/** @param {Element} details */
function close(details) {
  if (details.contains(document.activeElement)) details.querySelector('summary')?.focus();
  details.removeAttribute('open');
}

/** @param {Event} event @param {string} part what of a menu the event may be in, and leave it open */
function closeUnless(event, part) {
  for (const details of document.querySelectorAll('.menu[open]')) {
    const within = event.target instanceof Element && details.contains(event.target) && event.target.closest(part);
    if (!within) close(details);
  }
}

// A click closes it before the item acts, so that a dialog gives the focus back to the button.
document.addEventListener('click', event => closeUnless(event, 'summary'), {capture: true});
document.addEventListener('focusin', event => closeUnless(event, '.menu'));
document.addEventListener('scroll', place, {capture: true});
addEventListener('resize', place);
