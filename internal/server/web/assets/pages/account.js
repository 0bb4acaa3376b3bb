// The user's password and API tokens.
import {api} from '../lib/api.js';
import {button, field, form, input, select, submit} from '../lib/controls.js';
import {ask, tell} from '../lib/dialog.js';
import {h} from '../lib/dom.js';
import {label, moment} from '../lib/format.js';
import {may, roles, session, setSession} from '../lib/http.js';
import {live} from '../lib/live.js';
import {toast} from '../lib/toast.js';
import {cardHeader, code, empty, pageHeader, table, unseen, when} from '../lib/views.js';

function passwordFields() {
  const needsCurrent = session?.user.has_password && !session.by_link;
  const current = input({type: 'password', autocomplete: 'current-password', required: true});
  const password = input({type: 'password', autocomplete: 'new-password', required: true, minlength: 12});
  const again = input({type: 'password', autocomplete: 'new-password', required: true});
  return {
    fields: [
      // A password manager files the password under this.
      input({autocomplete: 'username', value: session?.user.name, hidden: true}),
      needsCurrent && field('Current password', current),
      field('New password', password, 'At least 12 characters.'),
      field('New password again', again),
    ],
    async save() {
      if (password.value !== again.value) throw new Error('The two new passwords differ. Type them again.');
      await api.setPassword({current: current.value || undefined, password: password.value});
      toast('The password is set.');
      setSession(await api.session());
    },
  };
}

/** For a user who has come by a link. */
export function offerPassword() {
  if (!session || session.user.oidc) return;
  const {fields, save} = passwordFields();
  ask({
    title: session.user.has_password ? 'Set a new password?' : 'Set a password?', confirm: 'Set password', cancel: 'Not now', action: save,
    body: [h('p', '', `You are signed in as ${session.user.name}. A link works only once, so next time you will need a password or a new link.`), fields],
  });
}

/** @param {() => void} added */
function addToken(added) {
  const name = input({required: true, maxlength: 100});
  const role = select(roles.filter(may).map(r => [r, label(r)]), 'viewer');
  const days = select([['30', '30 days'], ['90', '90 days'], ['365', 'A year'], ['0', 'Until it is revoked']], '90');
  ask({
    title: 'New API token', confirm: 'Create token',
    body: [field('Label', name, 'What will use it.'), h('div', 'fields', field('Role', role), field('Lasts', days))],
    async action() {
      const token = await api.addToken({label: name.value, role: roles.find(r => r === role.value), days: Number(days.value)});
      added();
      setTimeout(() => tell('Copy the token now', [
        h('p', '', 'It is not shown again. Send it in the header ', h('code', '', 'Authorization: Bearer'), '.'), code(token.secret ?? '', 'the token')]));
    },
  });
}

/** @param {AbortSignal} signal */
function tokensCard(signal) {
  /** @param {Api.Token} token */
  const revoke = token => ask({
    title: `Revoke ${token.label}?`, body: h('p', '', 'Whatever uses this token is refused from now on.'), confirm: 'Revoke token', danger: true,
    action: () => api.revokeToken(token.id).then(list.refresh),
  });
  /** @type {ReturnType<typeof live>} */
  const list = live(signal, 0, api.tokens, tokens => tokens.length === 0
    ? empty('key', 'No tokens', 'A token lets a script, or Prometheus, call the API in your name.')
    : table('API tokens', [
      {title: 'Label', cell: t => h('strong', '', t.label)},
      may('admin') && {title: 'User', cell: t => t.user},
      {title: 'Role', cell: t => label(t.role)},
      {title: 'Created', class: 'optional', cell: t => when(t.created)},
      {title: 'Expires', cell: t => t.expires ? moment(t.expires) : 'Never'},
      {title: unseen('Actions'), class: 'end', cell: t => button('Revoke', () => revoke(t), {kind: 'small danger', label: `Revoke ${t.label}`})},
    ], tokens, t => t.id));
  return h('section', 'card',
    cardHeader('API tokens', ['The API has an ', h('a', {href: '/api/v1/openapi.json'}, 'OpenAPI description'), '.'],
      button('New token', () => addToken(list.refresh), {icon: 'plus'})),
    list.node);
}

/** @param {Dom.Visit} visit */
export function accountPage(visit) {
  const {fields, save} = passwordFields();
  return [
    pageHeader('Account', `Signed in as ${session?.user.name}, with the role ${session?.role}.`),
    h('section', 'card', session?.user.oidc
      ? cardHeader('Password', 'Your identity provider signs you in, and gives your role.')
      : [cardHeader('Password', 'Setting it signs you out everywhere else.'), h('div', 'padded narrow', form(save, fields, submit('Set password')))]),
    tokensCard(visit.signal),
  ];
}
