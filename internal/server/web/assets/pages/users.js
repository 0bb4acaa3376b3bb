import {api} from '../lib/api.js';
import {button, choices, field, input} from '../lib/controls.js';
import {ask, tell} from '../lib/dialog.js';
import {h} from '../lib/dom.js';
import {label, moment} from '../lib/format.js';
import {session, setSession} from '../lib/http.js';
import {live, refreshAll} from '../lib/live.js';
import {menu} from '../lib/menu.js';
import {badge, code, pageHeader, table, unseen, when} from '../lib/views.js';

/** @param {Api.Role} role @param {(role: Api.Role) => void} changed */
function roleChoices(role, changed) {
  return choices('Role', [
    ['viewer', 'Viewer', 'Sees how pipelines are doing, but neither their settings nor their rows.'],
    ['operator', 'Operator', 'Also defines and runs pipelines, and sees their rows.'],
    ['admin', 'Admin', 'Also manages users, and writes SQL: queries and hooks.'],
  ], role, changed);
}

/** @param {string} name @param {Api.Link} link */
function showLink(name, link) {
  tell(`Sign-in link for ${name}`, [
    h('p', '', `It works once, until ${moment(link.expires)}, for whoever has it. They can then set a password.`), code(link.url, 'the link')]);
}

function add() {
  const name = input({required: true, maxlength: 256});
  /** @type {Api.Role} */
  let role = 'viewer';
  ask({
    title: 'Add a user', confirm: 'Add user', body: [field('Name', name), roleChoices(role, chosen => role = chosen)],
    async action() {
      const link = await api.addUser({name: name.value.trim(), role});
      refreshAll();
      setTimeout(() => showLink(name.value.trim(), link));
    },
  });
}

/** @param {Api.User} user */
function changeRole({name, role}) {
  ask({
    title: `Role of ${name}`, confirm: 'Change role', body: roleChoices(role, chosen => role = chosen),
    async action() {
      await api.changeUser(name, {role});
      if (name === session?.user.name) setSession(await api.session());
      refreshAll();
    },
  });
}

/** @param {Api.User} user */
function remove({name}) {
  ask({
    title: `Remove ${name}?`, confirm: 'Remove user', danger: true,
    body: h('p', '', 'The account and its API tokens are gone for good. Pipelines and the audit log stay.'),
    action: () => api.removeUser(name).then(refreshAll),
  });
}

/** @param {Api.User} user */
function actions(user) {
  const other = user.name !== session?.user.name;
  return menu(`Actions for ${user.name}`,
    !user.oidc && button('Change role…', () => changeRole(user)),
    !user.oidc && !user.disabled && button('New sign-in link', async () => showLink(user.name, await api.link(user.name))),
    button(user.disabled ? 'Enable' : 'Disable', () => api.changeUser(user.name, {disabled: !user.disabled}).then(refreshAll), {disabled: !other}),
    button('Remove…', () => remove(user), {kind: 'danger', disabled: !other}));
}

/** @param {Dom.Visit} visit */
export function usersPage(visit) {
  return [
    pageHeader('Users', 'A new user gets a link, and chooses a password after following it.', button('Add a user', add, {kind: 'primary', icon: 'plus'})),
    live(visit.signal, 10000, api.users, users => h('section', 'card', table('Users', [
      {title: 'Name', cell: u => [h('strong', '', u.name), u.name === session?.user.name && h('span', 'muted', ' (you)'), ' ', u.disabled && badge('disabled')]},
      {title: 'Role', cell: u => label(u.role)},
      {title: 'Signs in by', cell: u => u.oidc ? 'Single sign-on' : u.has_password ? 'Password' : 'Link only'},
      {title: 'Added', class: 'optional', cell: u => when(u.created)},
      {title: unseen('Actions'), class: 'end', cell: actions},
    ], users, u => u.name))).node,
  ];
}
