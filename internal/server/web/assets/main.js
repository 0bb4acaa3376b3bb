// Chooses the page for the address, and for who is signed in.
import {api} from './lib/api.js';
import {button, linkButton} from './lib/controls.js';
import {ask} from './lib/dialog.js';
import {fill, h} from './lib/dom.js';
import {reason} from './lib/format.js';
import {events, Failure, may, session, setSession} from './lib/http.js';
import {currentRoute, go} from './lib/route.js';
import {toasts} from './lib/toast.js';
import {empty} from './lib/views.js';
import {accountPage, offerPassword} from './pages/account.js';
import {auditPage} from './pages/audit.js';
import {brokersPage} from './pages/brokers.js';
import {hostsPage} from './pages/hosts.js';
import {notificationsPage} from './pages/notifications.js';
import {pipelinesPage} from './pages/pipelines.js';
import {shell} from './pages/shell.js';
import {signInPage} from './pages/sign-in.js';
import {usersPage} from './pages/users.js';
import {pipelinePage} from './pipeline/page.js';
import {wizardPage} from './wizard/page.js';

/** @typedef {{title: string, role: Api.Role, show: (visit: Dom.Visit) => Dom.Child}} Page */

/** @type {Map<string, Page>} */
const pages = new Map([
  ['', {title: 'Pipelines', role: 'viewer', show: pipelinesPage}],
  ['new', {title: 'New pipeline', role: 'operator', show: wizardPage}],
  ['notifications', {title: 'Notifications', role: 'viewer', show: notificationsPage}],
  ['hosts', {title: 'Hosts', role: 'viewer', show: hostsPage}],
  ['brokers', {title: 'Brokers', role: 'operator', show: brokersPage}],
  ['account', {title: 'Account', role: 'viewer', show: accountPage}],
  ['users', {title: 'Users', role: 'admin', show: usersPage}],
  ['audit', {title: 'Audit log', role: 'admin', show: auditPage}],
]);

/** @param {string[]} path @returns {Page | undefined} */
function find(path) {
  const [first, name, tab = ''] = path;
  if (first !== 'pipelines' || !name) return pages.get(path.join('/'));
  if (tab === 'edit') return {title: `Edit ${name}`, role: 'operator', show: visit => wizardPage(visit, name)};
  return {title: name, role: 'viewer', show: visit => pipelinePage(visit, name, tab)};
}

const root = h('div');
/** @type {ReturnType<typeof shell> | undefined} */
let frame;
let leave = new AbortController();
/** @type {Dom.Visit | undefined} */
let visit;
let shown = '';
let linkFault = '';

function show() {
  const {path, query} = currentRoute();
  if (path[0] === 'link') return void followLink(path[1] ?? '');
  if (session && path[0] === 'sign-in') return location.replace('#/');
  leave.abort();
  leave = new AbortController();
  visit = {signal: leave.signal, query};
  shown = location.hash;
  if (!session) {
    document.title = 'Sign in · Syphon';
    fill(root, signInPage(visit, linkFault));
    linkFault = '';
    return;
  }
  const first = !frame;
  frame ??= shell();
  if (first) fill(root, frame.node);
  const page = find(path);
  const home = linkButton('Go to the pipelines', '#/');
  document.title = `${page?.title ?? 'Not found'} · Syphon`;
  frame.open(path[0] ?? '', !first,
    !page ? empty('search', 'There is no such page', 'Check the address.', home)
    : !may(page.role) ? empty('key', `This page is for ${page.role}s`, `Your role is ${session.role}. An admin can change it.`, home)
    : page.show(visit));
}

/**
 * The code leaves the address bar and the history before it is used.
 * @param {string} code
 */
async function followLink(code) {
  history.replaceState(null, '', '#/');
  try {
    setSession(await api.signIn({link: code}));
    offerPassword();
  } catch (error) {
    linkFault = reason(error);
    await begin();
  }
}

async function begin() {
  try {
    setSession(await api.session());
    linkFault = '';
  } catch (error) {
    if (error instanceof Failure && error.status === 401) return setSession(undefined);
    fill(root, h('main', 'gate', empty('warn', 'Syphon cannot be reached', reason(error), button('Try again', begin, {kind: 'primary'}))));
  }
}

events.addEventListener('session', () => {
  frame?.close();
  frame = undefined;
  document.querySelector('dialog')?.close();
  show();
});

addEventListener('hashchange', () => {
  const left = visit, wanted = location.hash;
  if (!left?.unsaved?.()) return show();
  history.replaceState(null, '', shown);
  // After this event, which closes dialogs.
  setTimeout(() => ask({
    title: 'Leave without saving?', body: h('p', '', 'What you have changed here will be lost.'), confirm: 'Leave', cancel: 'Stay', danger: true,
    action() {
      left.unsaved = undefined;
      go(wanted);
    },
  }));
});

addEventListener('beforeunload', event => {
  if (visit?.unsaved?.()) event.preventDefault();
});

document.body.append(root, toasts);
if (currentRoute().path[0] === 'link') show();
else begin();
