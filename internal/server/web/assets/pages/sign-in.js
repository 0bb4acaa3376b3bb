import {api} from '../lib/api.js';
import {field, form, input, linkButton, submit} from '../lib/controls.js';
import {fill, h} from '../lib/dom.js';
import {setSession} from '../lib/http.js';
import {notice} from '../lib/views.js';
import {brand} from './shell.js';

/** Why single sign-on has failed. The address has only a code, so that nobody can put words on this page. */
const faults = new Map([
  ['denied', 'Your identity provider refused the sign-in.'],
  ['no_role', 'Your account has no role in Syphon. Ask an admin to put you in one of its groups.'],
  ['disabled', 'Your account is disabled. Ask an admin to enable it.'],
  ['name_taken', 'Another account here has your name. Ask an admin to remove it.'],
  ['expired', 'The sign-in took too long. Try again.'],
  ['provider', 'The identity provider could not be reached, or its answer was not valid. The server’s log has the cause.'],
]);

/** @param {Dom.Visit} visit @param {string} linkFault why a sign-in link was refused, if one was */
export function signInPage(visit, linkFault) {
  const fault = linkFault || faults.get(visit.query.get('error') ?? '');
  const name = input({name: 'username', autocomplete: 'username', required: true});
  const password = input({name: 'password', type: 'password', autocomplete: 'current-password', required: true});
  const other = h('div', 'other');
  api.methods().then(methods => fill(other, methods.oidc && linkButton('Use single sign-on', '/auth/oidc', {icon: 'key'})), () => {});
  queueMicrotask(() => name.focus());
  return h('main', 'gate', brand(),
    h('section', 'card padded stack', h('h1', '', 'Sign in'), fault && notice('bad', fault),
      form(async () => setSession(await api.signIn({name: name.value, password: password.value})),
        [field('Name', name), field('Password', password)], submit('Sign in')),
      other),
    h('p', 'hint', 'No password? Ask an admin for a sign-in link, or run ', h('code', '', 'syphon user link NAME'), ' on the server.'));
}
