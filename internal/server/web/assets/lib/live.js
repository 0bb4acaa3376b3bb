// Parts of a page that follow the server.
import {button} from './controls.js';
import {h, patch} from './dom.js';
import {reason} from './format.js';
import {Failure} from './http.js';
import {loading, notice} from './views.js';

const changes = new EventTarget();

/** Has everything that is polled look again now, after an action. */
export function refreshAll() {
  changes.dispatchEvent(new Event('change'));
}

/**
 * Runs work now, and again a while after each time that it ends, until the signal aborts.
 * Two never overlap, and none begins in a hidden tab.
 * @param {AbortSignal} signal
 * @param {number} milliseconds 0 to run only when asked
 * @param {() => Promise<void>} work which must not throw
 * @returns {() => void} asks for a run at once
 */
export function poll(signal, milliseconds, work) {
  let timer = 0, running = false, due = false;
  async function run() {
    clearTimeout(timer);
    due = true;
    if (running || document.hidden || signal.aborted) return;
    running = true;
    due = false;
    await work();
    running = false;
    if (due || milliseconds) timer = setTimeout(run, due ? 0 : milliseconds);
  }
  document.addEventListener('visibilitychange', () => due && run(), {signal});
  if (milliseconds) changes.addEventListener('change', run, {signal});
  // The caller may need what this returns in its work.
  queueMicrotask(run);
  return run;
}

/**
 * A region that shows what load gives, with states for the wait and for a failure. What was
 * loaded last stays through a failure.
 * @template T
 * @param {AbortSignal} signal
 * @param {number} milliseconds as for poll
 * @param {() => Promise<T>} load
 * @param {(data: T) => Dom.Child} view
 */
export function live(signal, milliseconds, load, view) {
  const node = h('div', 'stack', loading());
  /** @type {{data: T} | undefined} */
  let last;
  /** @type {unknown} */
  let failure;
  function redraw() {
    // The shell tells of a lost connection.
    const told = last && failure instanceof Failure && failure.status === 0;
    patch(node,
      !!failure && !told && notice('bad', reason(failure), button('Try again', refresh)),
      last ? view(last.data) : !failure && loading());
  }
  const refresh = poll(signal, milliseconds, async () => {
    try {
      last = {data: await load()};
      failure = undefined;
    } catch (error) {
      failure = error;
    }
    if (!signal.aborted) redraw();
  });
  return {node, refresh, redraw};
}

/**
 * Delays work until calls have stopped for a while.
 * @param {number} milliseconds
 * @param {() => void} work
 */
export function debounce(milliseconds, work) {
  let timer = 0;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(work, milliseconds);
  };
}
