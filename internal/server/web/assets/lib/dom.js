// Nodes are only ever built here, and never parsed from markup, so data stays text.

/** @type {WeakMap<Element, Dom.Props>} */
const propsOf = new WeakMap();

/** These change as a user acts, and so are set as properties. */
const properties = new Set(['value', 'checked', 'indeterminate']);

/** A patch leaves these as the user, or a pending action, has them. */
const transient = new Set(['open', 'aria-busy']);

/**
 * Builds an element.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Dom.Props | string} props a string is the class
 * @param {Dom.Child[]} children
 */
export function h(tag, props = '', ...children) {
  const element = document.createElement(tag);
  const all = typeof props === 'string' ? {class: props || undefined} : props;
  element.append(...nodes(children));
  for (const [name, value] of Object.entries(all)) {
    if (name.startsWith('on') || properties.has(name) || value === undefined) continue;
    if (name.startsWith('aria-') || name === 'spellcheck') element.setAttribute(name, String(value));
    else if (value !== false) element.setAttribute(name === 'key' ? 'data-key' : name, value === true ? '' : String(value));
  }
  assign(element, all);
  return element;
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Record<string, string | number>} attributes
 * @param {Dom.Child[]} children
 */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...nodes(children));
  return element;
}

/** @param {Element} element @param {Dom.Props} props */
function assign(element, props) {
  for (const name of Object.keys(propsOf.get(element) ?? {})) {
    if (name.startsWith('on')) Reflect.set(element, name, null);
  }
  for (const [name, value] of Object.entries(props)) {
    if (value === undefined || !(name.startsWith('on') || properties.has(name))) continue;
    if (Reflect.get(element, name) !== value || element instanceof HTMLOptionElement) Reflect.set(element, name, value);
  }
  propsOf.set(element, props);
}

/** @param {Dom.Child[]} children @returns {Node[]} */
function nodes(children) {
  return children.flatMap(child => {
    if (Array.isArray(child)) return nodes(child);
    if (child instanceof Node) return [child];
    return child ? [document.createTextNode(child)] : [];
  });
}

/**
 * Replaces an element's children.
 * @param {Element} parent
 * @param {Dom.Child[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(...nodes(children));
}

/**
 * Makes an element's children like the given ones, keeping the nodes that are there, and
 * with them the focus, the selection and the scroll. The given nodes must be new, and may be
 * thrown away, so their handlers must reach elements only through the event.
 * @param {Element} parent
 * @param {Dom.Child[]} children
 */
export function patch(parent, ...children) {
  const focused = document.activeElement;
  morphChildren(parent, nodes(children));
  // A row that has moved in its list has lost the focus.
  if (focused instanceof HTMLElement && focused !== document.activeElement && focused.isConnected) {
    focused.focus({preventScroll: true});
  }
}

/**
 * Nodes that are alike in this may stand for one another.
 * @param {Node} node
 */
function identity(node) {
  if (!(node instanceof Element)) return node.nodeName;
  return `${node.nodeName} ${node.getAttribute('data-key') ?? node.classList[0] ?? ''}`;
}

/** @param {Element} parent @param {Node[]} wanted */
function morphChildren(parent, wanted) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const old of parent.childNodes) {
    const alike = spare.get(identity(old));
    if (alike) alike.push(old);
    else spare.set(identity(old), [old]);
  }
  const result = wanted.map(fresh => {
    const old = spare.get(identity(fresh))?.shift();
    if (old) morph(old, fresh);
    return old ?? fresh;
  });
  for (const unused of spare.values()) unused.forEach(node => node.remove());
  let next = parent.firstChild;
  for (const node of result) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Node} old @param {Node} fresh */
function morph(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !transient.has(name)) old.removeAttribute(name);
  }
  for (const {name, value} of fresh.attributes) {
    if (old.getAttribute(name) !== value && !transient.has(name)) old.setAttribute(name, value);
  }
  morphChildren(old, [...fresh.childNodes]);
  assign(old, propsOf.get(fresh) ?? {});
}

let lastID = 0;

/** An id that no other element has. */
export function newID() {
  return `id${++lastID}`;
}
