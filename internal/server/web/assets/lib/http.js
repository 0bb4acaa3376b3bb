// Calls to the server, and what every reply tells: who is signed in, whether the server is
// there, and its time.

/** A call that failed. Its status is 0 if the server did not answer. */
export class Failure extends Error {
  /** @param {number} status @param {string} message @param {number} [line] */
  constructor(status, message, line) {
    super(message);
    this.status = status;
    this.line = line;
  }
}

/** Sends "connection" when the server is lost or found, and "session" when the user changes. */
export const events = new EventTarget();

export let connected = true;

/** @type {Api.Session | undefined} */
export let session;

let clockOffset = 0;

/** The server's time in milliseconds, so that ages are right where a browser's clock is not. */
export function now() {
  return Date.now() + clockOffset;
}

/** @param {Api.Session | undefined} next */
export function setSession(next) {
  session = next;
  events.dispatchEvent(new Event('session'));
}

/** @type {Api.Role[]} */
export const roles = ['viewer', 'operator', 'admin'];

/**
 * Whether the user has a role's rights.
 * @param {Api.Role} role
 */
export function may(role) {
  return session !== undefined && roles.indexOf(session.role) >= roles.indexOf(role);
}

/** @param {boolean} state */
function setConnected(state) {
  if (state === connected) return;
  connected = state;
  events.dispatchEvent(new Event('connection'));
}

/**
 * @template T
 * @param {string} method
 * @param {string} url
 * @param {object} [body]
 * @returns {Promise<T>}
 */
export async function call(method, url, body) {
  const caller = session;
  const headers = new Headers();
  if (body) headers.set('Content-Type', 'application/json');
  if (caller?.csrf && method !== 'GET') headers.set('X-CSRF-Token', caller.csrf);
  let reply, text;
  try {
    reply = await fetch(url, {method, headers, body: body && JSON.stringify(body)});
    text = await reply.text();
  } catch {
    setConnected(false);
    throw new Failure(0, 'The server does not answer. Check that it is running, and try again.');
  }
  const isJSON = reply.headers.get('Content-Type')?.includes('json');
  // Syphon's own errors are JSON, so any other is from a proxy that has lost it.
  const lost = reply.status >= 502 && !isJSON;
  setConnected(!lost);
  // The header has whole seconds, so a small difference is none.
  const offset = Date.parse(reply.headers.get('Date') ?? '') - Date.now();
  clockOffset = Math.abs(offset) > 3000 ? offset : 0;

  const value = isJSON && text ? JSON.parse(text) : undefined;
  if (reply.ok) return value;
  if (reply.status === 401 && caller && caller === session) setSession(undefined);
  throw new Failure(lost ? 0 : reply.status, value?.detail || `The server answered with status ${reply.status}.`, value?.line);
}
