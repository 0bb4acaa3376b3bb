// What needs a person, each with a button for the step that it advises.
import {api} from '../lib/api.js';
import {button} from '../lib/controls.js';
import {h} from '../lib/dom.js';
import {may} from '../lib/http.js';
import {icon} from '../lib/icons.js';
import {live} from '../lib/live.js';
import {prose} from '../lib/prose.js';
import {go, pipelineURL} from '../lib/route.js';
import {cardHeader, empty, pageHeader, unseen, when} from '../lib/views.js';
import * as act from '../pipeline/actions.js';

/** @type {Record<Api.Advice, [text: string, step: (name: string, choice: Api.Choice) => unknown]>} */
const steps = {
  start: ['Start', name => act.start(name)],
  resume: ['Resume', (name, choice) => act.resume(name, [choice])],
  accept: ['Accept the change…', act.accept],
  reload: ['Reload…', (name, choice) => act.reload(name, [choice])],
  verify: ['Verify', (name, choice) => act.verify(name, choice)],
  repair: ['Repair', (name, choice) => act.verify(name, {...choice, repair: true})],
  retry: ['Retry', act.retry],
  remove: ['Remove…', (name, choice) => choice.tables ? act.removeTables(name, choice.tables) : act.remove(name)],
  setup: ['Set up', act.setup],
  adopt: ['Adopt…', act.adopt],
  selftest: ['Run selftest…', act.selftest],
  edit: ['Edit', name => go(pipelineURL(name, 'edit'))],
};

/**
 * The open notifications, errors first.
 * @param {string} [pipeline]
 */
export async function openNotifications(pipeline) {
  return (await api.notifications({pipeline, open: true})).sort((a, b) => a.severity.localeCompare(b.severity));
}

/** @param {Api.Notification[]} notifications @param {boolean} named whether to say which pipeline each is of */
export function notificationList(notifications, named) {
  return h('ul', 'notifications', notifications.map(n => {
    const tone = n.resolved ? 'good' : n.severity === 'error' ? 'bad' : 'warn';
    const step = !n.resolved && may('operator') && n.action && steps[n.action];
    return h('li', {class: tone, key: String(n.id)}, icon(tone),
      h('div', 'text',
        h('p', 'about', unseen(`${n.severity}: `), named && h('a', {href: pipelineURL(n.pipeline)}, n.pipeline), n.table && h('strong', '', n.table),
          h('span', 'hint', n.target && `${n.target} · `, when(n.raised), n.resolved && [' · passed ', when(n.resolved)])),
        h('p', '', prose(n.message))),
      step && button(step[0], () => step[1](n.pipeline, {tables: n.table ? [n.table] : undefined, target: n.target}), {kind: 'small'}));
  }));
}

/** @param {Dom.Visit} visit */
export function notificationsPage(visit) {
  // The open ones are asked for apart, since newer ones that have passed could crowd them out.
  const load = () => Promise.all([openNotifications(), api.notifications({})]);
  return [
    pageHeader('Notifications', 'Each one closes by itself once its cause has passed.'),
    live(visit.signal, 2000, load, ([open, all]) => {
      const past = all.filter(n => n.resolved);
      return [
        h('section', 'card', open.length ? [cardHeader('Open', ''), notificationList(open, true)]
          : empty('good', 'Nothing needs you', 'When a table stops or a backlog grows, it shows here with what to do.')),
        past.length > 0 && h('section', 'card', cardHeader('Earlier', ''), notificationList(past, true)),
      ];
    }).node,
  ];
}
