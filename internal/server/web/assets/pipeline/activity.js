// A pipeline's notifications and jobs, past and present.
import {api} from '../lib/api.js';
import {h} from '../lib/dom.js';
import {duration} from '../lib/format.js';
import {may} from '../lib/http.js';
import {live} from '../lib/live.js';
import {prose} from '../lib/prose.js';
import {badge, cardHeader, empty, table, when} from '../lib/views.js';
import {notificationList, openNotifications} from '../pages/notifications.js';
import {jobNames} from './jobs.js';

/** @param {Api.Job[]} jobs */
function jobTable(jobs) {
  return jobs.length === 0 ? empty('list', 'No jobs yet', 'Each verify, retry, setup and cutover is listed here.') : table('Jobs', [
    {title: 'Job', class: 'wide', cell: job => [h('strong', '', jobNames[job.kind]), h('p', 'hint', prose(job.message))]},
    {title: 'State', cell: job => badge(job.state)},
    {title: 'By', class: 'optional', cell: job => job.user},
    {title: 'Began', class: 'whole', cell: job => when(job.began)},
    {title: 'Took', class: 'number optional', cell: job => duration(job.ended ? (Date.parse(job.ended) - Date.parse(job.began)) / 1000 : null)},
  ], jobs, job => job.id);
}

/** @param {import('./context.js').Context} context */
export function activityTab(context) {
  const pipeline = context.name;
  async function load() {
    const [open, all] = await Promise.all([openNotifications(pipeline), api.notifications({pipeline})]);
    return [...open, ...all.filter(n => n.resolved && !open.some(other => other.id === n.id))];
  }
  return [
    h('section', 'card', cardHeader('Notifications', ''), live(context.signal, 2000, load, notifications => notifications.length
      ? notificationList(notifications, false) : empty('good', 'Nothing has needed you', 'A table that stops, or a backlog that grows, shows here.')).node),
    may('operator') && h('section', 'card', cardHeader('Jobs', ''), context.region(() => jobTable(context.jobs))),
  ];
}
