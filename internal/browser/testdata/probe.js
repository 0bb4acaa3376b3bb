// Finds things as a user does: by what they say, and only where they can be seen.
window.probe = {
  visible(selector) {
    const scope = document.querySelector('dialog[open]') ?? document;
    return [...scope.querySelectorAll(selector)].filter(e => e.checkVisibility());
  },

  name(e) {
    const label = e.labels?.[0];
    const text = e.getAttribute('aria-label') ?? (label?.querySelector('.name') ?? label ?? e.querySelector('.label, .name, strong') ?? e).textContent;
    return text.replace(/\s+/g, ' ').trim();
  },

  control(name) {
    const controls = this.visible('a, button, summary, input, select, textarea, [role=option], [role=listbox], [role=img]');
    return controls.findLast(e => this.name(e) === name && !e.disabled && !e.hasAttribute('aria-busy'));
  },

  // Where to click, or why one cannot.
  aim(name) {
    const e = this.control(name);
    if (!e) return {problem: `no control is called ${name}`};
    const hit = () => {
      const box = e.getBoundingClientRect(), x = box.left + box.width / 2, y = box.top + box.height / 2;
      return e.contains(document.elementFromPoint(x, y)) && {x, y};
    };
    if (!hit()) e.scrollIntoView({block: 'center'});
    const at = hit();
    this.aimed = at && e;
    return at || {problem: `${name} is covered`};
  },

  text(selector) {
    return [...document.querySelectorAll(selector)].filter(e => e.checkVisibility()).map(e => e.value || e.innerText || e.textContent).join(' ').replace(/\s+/g, ' ');
  },

  // What no page may have.
  faults() {
    const root = document.documentElement;
    return [
      ...this.visible('a, button, summary, input, select, textarea, progress').filter(e => !this.name(e)).map(e => `no label: ${e.outerHTML}`),
      ...[...document.querySelectorAll('img, body script')].map(e => `markup from data: ${e.outerHTML}`),
      ...(document.body.innerText.match(/.*(undefined|NaN|\[object).*/g) ?? []).map(line => `not formatted: ${line}`),
      ...root.scrollWidth > root.clientWidth ? [`the page is ${root.scrollWidth} wide in a window of ${root.clientWidth}`] : [],
    ];
  },
};

// A page that is loading can move a control from under the mouse. Such a click does nothing, and
// leaves the aim set, so that the test clicks again.
addEventListener('click', event => {
  if (probe.aimed?.contains?.(event.target)) probe.aimed = false;
  if (!probe.aimed) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}, {capture: true});
