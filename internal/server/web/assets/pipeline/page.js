// A pipeline's page: its heading, what needs doing, and its tabs.
import {pipelineAPI} from '../lib/api.js';
import {button, linkButton} from '../lib/controls.js';
import {fill, h, patch} from '../lib/dom.js';
import {count, product, reason} from '../lib/format.js';
import {Failure, may} from '../lib/http.js';
import {icon} from '../lib/icons.js';
import {poll} from '../lib/live.js';
import {menu} from '../lib/menu.js';
import {pipelineURL} from '../lib/route.js';
import {badge, empty, loading, notice, unseen} from '../lib/views.js';
import {notificationList, openNotifications} from '../pages/notifications.js';
import * as act from './actions.js';
import {activityTab} from './activity.js';
import {asideTab} from './aside.js';
import {Context} from './context.js';
import {cutoverTab} from './cutover.js';
import {jobBanner} from './jobs.js';
import {overviewTab} from './overview.js';
import {queryTab} from './query.js';
import {settingsTab} from './settings.js';
import {tailTab} from './tail.js';
import {verifyTab} from './verify.js';

/** @type {{path: string, title: string, role: Api.Role, sql?: boolean, show: (context: Context) => Dom.Child}[]} */
const tabs = [
  {path: '', title: 'Overview', role: 'viewer', show: overviewTab},
  {path: 'changes', title: 'Live changes', role: 'operator', show: tailTab},
  {path: 'verify', title: 'Verify', role: 'operator', sql: true, show: verifyTab},
  {path: 'set-aside', title: 'Set aside', role: 'operator', sql: true, show: asideTab},
  {path: 'cutover', title: 'Cutover', role: 'operator', sql: true, show: cutoverTab},
  {path: 'query', title: 'Query', role: 'admin', show: queryTab},
  {path: 'activity', title: 'Activity', role: 'viewer', show: activityTab},
  {path: 'settings', title: 'Settings', role: 'operator', show: settingsTab},
];

/** How many open notifications stand above the tabs. */
const urgent = 3;

/**
 * The last one that was shown, so that a change of tab does not blank the heading.
 * @type {Api.Pipeline | undefined}
 */
let recent;

/** @param {string} kind @param {string} detail */
function end(kind, detail) {
  return h('span', 'end-point', h('strong', '', product(kind)), ' ', detail);
}

/** @param {Api.Pipeline} p */
function actions(p) {
  const {name} = p;
  const edit = pipelineURL(name, 'edit');
  const paused = p.states.paused ?? 0;
  const active = p.health !== 'draft' && p.health !== 'finished';
  const followed = p.targets.filter(t => !t.cut_over).map(t => ({target: t.name}));
  const all = followed.length < p.targets.length ? followed : [{}];
  return [
    p.health === 'draft' ? linkButton('Finish setting up', edit, {kind: 'primary'})
      : !p.started && button('Start', () => act.start(name), {kind: 'primary', icon: 'play'}),
    p.started && p.health === 'failing' && button('Try again', () => act.start(name), {icon: 'reload'}),
    active && paused + (p.states.stopped ?? 0) > 0 && button('Resume all', () => act.resume(name, all), {icon: 'play'}),
    active && p.started && paused + (p.states.cut_over ?? 0) < p.tables && button('Pause all', () => act.pause(name, all), {icon: 'pause'}),
    p.started && button('Stop', () => act.stop(name), {icon: 'stop'}),
    menu('More actions',
      linkButton('Edit', edit, {icon: 'edit'}),
      active && !p.started && button('Start from…', () => act.startFrom(name), {icon: 'play'}),
      active && followed.length > 0 && button('Reload all…', () => act.reload(name, followed), {icon: 'reload'}),
      h('a', {class: 'button', href: pipelineAPI(name).exportURL, download: true}, icon('download'), 'Export YAML'),
      button('Remove pipeline…', () => act.remove(name), {icon: 'trash', kind: 'danger'})),
  ];
}

/** @param {Api.Pipeline} p */
function heading(p) {
  return h('header', 'page-header',
    h('div', 'titles',
      h('div', 'title', h('h1', '', p.name), badge(p.health)),
      p.source.kind && h('p', 'lead route', end(p.source.kind, `${p.source.address} · ${product(p.source.capture)}`),
        p.targets.length > 0 && [icon('arrow'), unseen(' to '), p.targets.map(t => end(t.kind, t.address))])),
    h('div', 'actions', may('operator') && actions(p)));
}

/** @param {Api.Pipeline} p @param {Api.Notification[]} open */
function attention(p, open) {
  const tone = p.health === 'failing' ? 'bad' : p.health === 'warning' ? 'warn' : 'info';
  // A notification says the same with more, but one for a fault that often passes comes late.
  const told = open.some(n => p.health !== 'failing' || n.severity === 'error') && !(p.from && !p.started);
  return [
    !told && p.message && p.health !== 'healthy' && notice(tone, p.message),
    open.length > 0 && h('section', {class: 'card', 'aria-label': 'Open notifications'}, notificationList(open.slice(0, urgent), false),
      open.length > urgent && h('footer', 'card-footer', h('a', {href: pipelineURL(p.name, 'activity')}, `All ${count(open.length)} notifications`))),
    p.from && p.health === 'failing' && notice('info', `${act.restartNote(p)} For another start, stop it and use “Start from…”.`),
  ];
}

/** @param {Dom.Visit} visit @param {string} name @param {string} path of the tab */
export function pipelinePage(visit, name, path) {
  const top = h('div', 'stack');
  const body = h('div', 'stack', loading());
  const routes = pipelineAPI(name);
  /** @type {Context | undefined} */
  let context;

  /** @param {Api.Pipeline} p */
  const offered = p => tabs.filter(tab => may(tab.role) && (!tab.sql || p.targets.some(t => t.sql)));

  /** @param {Api.Pipeline} p @param {Dom.Child} news */
  function drawTop(p, news) {
    patch(top, heading(p),
      h('nav', {class: 'tabs', 'aria-label': 'Pipeline'}, offered(p).map(tab =>
        h('a', {href: pipelineURL(name, tab.path), key: tab.title, 'aria-current': tab.path === path ? 'page' : undefined}, tab.title,
          tab.path === 'set-aside' && p.set_aside_rows > 0 && [' ', h('span', 'count warn', count(p.set_aside_rows))]))),
      news);
  }

  async function look() {
    const [pipeline, jobs, open] = await Promise.all([routes.get(), may('operator') ? routes.jobs() : [], openNotifications(name)]);
    recent = pipeline;
    drawTop(pipeline, [path === '' && attention(pipeline, open), jobs.filter(job => job.state === 'running').map(jobBanner)]);
    const first = !context;
    context ??= new Context(visit, pipeline);
    context.pipeline = pipeline;
    context.jobs = jobs;
    context.dispatchEvent(new Event('change'));
    if (!first) return;
    top.querySelector('.tabs [aria-current]')?.scrollIntoView({block: 'nearest', inline: 'center'});
    const tab = offered(pipeline).find(t => t.path === path);
    fill(body, tab ? tab.show(context) : empty('key', 'This tab is not available', 'Either your role or this kind of target does not have it.'));
  }

  const gone = new AbortController();
  visit.signal.addEventListener('abort', () => gone.abort());
  if (recent?.name === name) drawTop(recent, '');
  poll(gone.signal, 1500, () => look().catch(error => {
    if (error instanceof Failure && error.status === 404) {
      gone.abort();
      fill(top);
      fill(body, empty('search', 'There is no such pipeline', 'It may have been removed.', linkButton('Go to the pipelines', '#/')));
    } else if (!context) {
      patch(body, notice('bad', reason(error)));
    } else if (!(error instanceof Failure && error.status === 0)) {
      drawTop(context.pipeline, notice('bad', `These figures are out of date: ${reason(error)}`));
    }
  }));
  return [top, body];
}
