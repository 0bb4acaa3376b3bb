// A list of thousands, of which only the rows in sight exist.
import {h, newID, patch} from '../lib/dom.js';

const rowHeight = 34;
const overscan = 8;

/**
 * The arrows, Home, End and the page keys move; Space or a click picks.
 * @template T
 * @param {object} options
 * @param {string} options.label
 * @param {boolean} options.multiple otherwise moving also picks
 * @param {(item: T) => Dom.Child} options.row
 * @param {(item: T) => boolean} options.selected
 * @param {(item: T) => void} options.pick
 */
export function listbox({label, multiple, row, selected, pick}) {
  /** @type {T[]} */
  let items = [];
  let active = 0;
  const id = newID();
  const rows = h('div', {role: 'none'});
  const sheet = h('div', {class: 'sheet', role: 'none'}, rows);
  const node = h('div', {
    class: `listbox ${multiple ? 'multiple' : ''}`, role: 'listbox', tabindex: 0, 'aria-label': label, 'aria-multiselectable': multiple,
    onscroll: draw, onkeydown: press,
  }, sheet);

  function draw() {
    const first = Math.max(0, Math.floor(node.scrollTop / rowHeight) - overscan);
    const last = first + Math.ceil((node.clientHeight || innerHeight) / rowHeight) + 2 * overscan;
    sheet.style.height = `${items.length * rowHeight}px`;
    rows.style.transform = `translateY(${first * rowHeight}px)`;
    patch(rows, items.slice(first, last).map((item, offset) => {
      const i = first + offset;
      return h('div', {
        class: `option ${i === active ? 'active' : ''}`, key: String(i), id: `${id}-${i}`, role: 'option',
        'aria-selected': selected(item), 'aria-posinset': i + 1, 'aria-setsize': items.length, onclick: () => activate(i, true),
      }, row(item));
    }));
    node.setAttribute('aria-activedescendant', active >= first && active < Math.min(last, items.length) ? `${id}-${active}` : '');
  }

  /** @param {number} index @param {boolean} picked */
  function activate(index, picked) {
    active = Math.max(0, Math.min(index, items.length - 1));
    node.scrollTop = Math.min(Math.max(node.scrollTop, (active + 1) * rowHeight - node.clientHeight), active * rowHeight);
    const item = items[active];
    if (picked && item) pick(item);
    draw();
  }

  /** @param {KeyboardEvent} event */
  function press(event) {
    const page = Math.floor(node.clientHeight / rowHeight);
    const step = {' ': 0, ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -items.length, End: items.length}[event.key];
    if (step === undefined) return;
    event.preventDefault();
    activate(active + step, step === 0 || !multiple);
  }

  return {
    node,
    draw,
    /** @param {T[]} next */
    show(next) {
      items = next;
      active = node.scrollTop = 0;
      draw();
    },
  };
}
