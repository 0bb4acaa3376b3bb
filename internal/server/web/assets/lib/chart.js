// A chart of one figure over time.
import {h, patch, svg} from './dom.js';
import {clock} from './format.js';
import {now} from './http.js';

/** @typedef {{time: number, value: number}} Point */

const height = 168;
const margin = {top: 10, right: 8, bottom: 22, left: 46};

/** Samples that are further apart than this, in milliseconds, are not joined. */
const gap = 15000;

/**
 * The least round number that is no less than n, and halves well.
 * @param {number} n
 */
function ceiling(n) {
  const power = 10 ** Math.floor(Math.log10(n));
  return power * ([1, 2, 4, 6, 8].find(step => step * power >= n) ?? 10);
}

/** @param {Point[]} points */
function unbroken(points) {
  /** @type {Point[][]} */
  const runs = [];
  for (const point of points) {
    const run = runs.at(-1);
    if (run && point.time - (run.at(-1)?.time ?? 0) <= gap) run.push(point);
    else runs.push([point]);
  }
  return runs;
}

/**
 * The pointer, or the arrow keys, read single points.
 * @param {AbortSignal} signal
 * @param {{title: string, unit: string, tone: string, format: (value: number) => string}} options
 */
export function chart(signal, {title, unit, tone, format}) {
  /** @type {Point[]} */
  let points = [];
  /** @type {number | undefined} the time that is being read */
  let cursor;
  let from = 0, to = 1;

  const reading = h('span', 'reading');
  /** @type {HTMLElement} */
  const plot = h('div', {
    class: 'plot', tabindex: 0, role: 'img',
    onpointermove: event => read(from + (to - from) * (event.clientX - plot.getBoundingClientRect().left - margin.left) / span()),
    onpointerleave: () => read(undefined),
    onblur: () => read(undefined),
    onkeydown(event) {
      const step = {ArrowLeft: -1, ArrowRight: 1}[event.key];
      if (!step) return;
      event.preventDefault();
      read(points[nearest() + step]?.time ?? points[nearest()]?.time);
    },
  });
  const span = () => plot.clientWidth - margin.left - margin.right;

  /** @param {number | undefined} time */
  function read(time) {
    cursor = time;
    draw();
  }

  function nearest() {
    const distances = points.map(point => Math.abs(point.time - (cursor ?? to)));
    return distances.indexOf(Math.min(...distances));
  }

  function draw() {
    if (span() <= 0) return;
    const peak = Math.max(0, ...points.map(point => point.value));
    const top = ceiling(Math.max(peak, 1));
    const floor = height - margin.bottom;
    const x = (/** @type {number} */ time) => (margin.left + span() * (time - from) / (to - from)).toFixed(1);
    const y = (/** @type {number} */ value) => (floor - (floor - margin.top) * value / top).toFixed(1);
    const at = cursor === undefined ? undefined : points[nearest()];
    const marked = at ?? points.at(-1);
    const summary = points.length ? `peak ${format(peak)}` : 'no figures yet';

    patch(reading, at ? `${format(at.value)} at ${clock(at.time)}` : summary);
    reading.setAttribute('aria-live', at && document.activeElement === plot ? 'polite' : 'off');
    plot.setAttribute('aria-label', `${title}, ${unit}: ${summary}`);
    patch(plot, svg('svg', {width: plot.clientWidth, height},
      [0, top / 2, top].map(value => svg('g', {class: 'grid'},
        svg('line', {x1: x(from), x2: x(to), y1: y(value), y2: y(value)}),
        svg('text', {x: margin.left - 8, y: y(value), dy: 4, 'text-anchor': 'end'}, format(value)))),
      ['start', 'middle', 'end'].map((anchor, i) => {
        const time = from + (to - from) * i / 2;
        return svg('text', {x: x(time), y: height - 4, 'text-anchor': anchor}, clock(time));
      }),
      unbroken(points).map(run => {
        const line = `M${run.map(point => `${x(point.time)} ${y(point.value)}`).join('L')}`;
        return [svg('path', {class: 'area', d: `${line}V${floor}H${x(run[0]?.time ?? from)}z`}), svg('path', {class: 'line', d: line})];
      }),
      at && svg('line', {class: 'cursor', x1: x(at.time), x2: x(at.time), y1: margin.top, y2: floor}),
      marked && svg('circle', {class: 'dot', cx: x(marked.time), cy: y(marked.value), r: 3.5})));
  }

  const observer = new ResizeObserver(draw);
  observer.observe(plot);
  signal.addEventListener('abort', () => observer.disconnect());

  /**
   * A young pipeline's points fill the width, from half a minute's worth.
   * @param {Point[]} next oldest first
   */
  function update(next) {
    points = next;
    to = Math.max(now(), points.at(-1)?.time ?? 0);
    from = Math.min(points[0]?.time ?? to, to - 30000);
    draw();
  }
  update([]);

  return {
    node: h('figure', `card chart ${tone}`, h('figcaption', '', h('h3', '', title, ' ', h('span', 'muted', unit)), reading), plot),
    update,
  };
}
