// What surrounds every page once a user is signed in.
import {api} from '../lib/api.js';
import {button} from '../lib/controls.js';
import {fill, h, patch} from '../lib/dom.js';
import {count} from '../lib/format.js';
import {connected, events, may, session, setSession} from '../lib/http.js';
import {icon} from '../lib/icons.js';
import {poll} from '../lib/live.js';
import {notice, unseen} from '../lib/views.js';

/** @type {[path: string, title: string, icon: import('../lib/icons.js').Icon, role: Api.Role][]} */
const sections = [
  ['', 'Pipelines', 'flow', 'viewer'],
  ['notifications', 'Notifications', 'bell', 'viewer'],
  ['hosts', 'Hosts', 'host', 'viewer'],
  ['brokers', 'Brokers', 'database', 'operator'],
  ['users', 'Users', 'users', 'admin'],
  ['audit', 'Audit log', 'list', 'admin'],
];

const themes = /** @type {const} */ (['system', 'light', 'dark']);

function themeButton() {
  const holder = h('span');
  const {dataset} = document.documentElement;
  function draw() {
    const theme = themes.find(name => name === dataset.theme) ?? 'system';
    const next = themes[themes.indexOf(theme) + 1] ?? 'system';
    const control = button('', () => {
      dataset.theme = next;
      draw();
      localStorage.setItem('syphon-theme', next);
    }, {icon: theme, kind: 'quiet', label: `Theme: ${theme}`});
    control.dataset.key = 'theme';
    patch(holder, control);
  }
  draw();
  return holder;
}

export function brand() {
  return h('a', {class: 'brand', href: '#/'}, h('span', 'logo'), 'Syphon');
}

export function shell() {
  const closed = new AbortController();
  const links = h('nav', {'aria-label': 'Main'});
  const banner = h('div', 'banner');
  const main = h('main', {tabindex: -1});
  let section = '';
  /** @type {Api.Notification[]} */
  let open = [];

  function draw() {
    patch(links, sections.map(([path, title, picture, role]) => may(role) &&
      h('a', {href: `#/${path}`, 'aria-current': path === section ? 'page' : undefined}, icon(picture), h('span', 'title', title),
        path === 'notifications' && open.length > 0 &&
          h('span', `count ${open.some(n => n.severity === 'error') ? 'bad' : 'warn'}`, count(open.length), unseen(' open')))));
    patch(banner, !connected && notice('bad', 'The server does not answer. What you see may be out of date. Trying again…'));
  }

  events.addEventListener('connection', draw, {signal: closed.signal});
  // This also finds the server again, on a page that polls nothing itself.
  poll(closed.signal, 3000, async () => {
    open = await api.notifications({open: true}).catch(() => open);
    draw();
  });

  async function signOut() {
    await api.signOut();
    history.replaceState(null, '', '#/');
    setSession(undefined);
  }

  return {
    node: h('div', 'shell',
      h('button', {class: 'button skip', onclick: () => main.focus()}, 'Skip to the page'),
      h('aside', 'sidebar', brand(), links,
        h('div', 'user',
          h('a', {href: '#/account', title: 'Account'}, icon('user'), unseen('Account of '),
            h('span', 'who', h('span', 'name', session?.user.name), ' ', h('span', 'hint', session?.role))),
          themeButton(),
          button('', signOut, {icon: 'leave', kind: 'quiet', label: 'Sign out'}))),
      h('div', 'content', banner, main)),

    /** @param {string} path @param {boolean} focus @param {Dom.Child} page */
    open(path, focus, page) {
      section = path === 'pipelines' || path === 'new' ? '' : path;
      draw();
      const onTab = document.activeElement?.closest('.tabs');
      fill(main, page);
      scrollTo(0, 0);
      const tab = onTab && main.querySelector('.tabs [aria-current]');
      if (focus) (tab instanceof HTMLElement ? tab : main).focus({preventScroll: true});
    },
    close: () => closed.abort(),
  };
}
