// Work that takes long, and goes on whether or not a page is open.
import {api} from '../lib/api.js';
import {button} from '../lib/controls.js';
import {h} from '../lib/dom.js';
import {count} from '../lib/format.js';
import {Failure} from '../lib/http.js';
import {poll, refreshAll} from '../lib/live.js';
import {prose} from '../lib/prose.js';
import {toast} from '../lib/toast.js';
import {progress, when} from '../lib/views.js';

/** @type {Record<Api.JobKind, string>} */
export const jobNames = {
  verify: 'Verify', repair: 'Repair', retry: 'Retry of set-aside rows', prepare_cutover: 'Preparation for cutover', cutover: 'Cutover',
  undo_cutover: 'Undoing of the cutover', setup: 'Setup', selftest: 'Selftest', remove_tables: 'Removal of tables', remove: 'Removal',
};

/**
 * Tells of a job's end, on whichever page is open by then.
 * @param {Api.Job} job
 */
export function follow({id, kind}) {
  const ended = new AbortController();
  poll(ended.signal, 500, async () => {
    try {
      const job = await api.job(id);
      if (job.state === 'running') return;
      // A comparison that is done may have found differences, which a green tick would belie.
      const tone = job.state === 'failed' ? 'bad' : job.state === 'done' && job.report?.equal !== false ? 'good' : 'warn';
      toast(job.state === 'failed' ? `${jobNames[kind]} failed: ${job.message}` : job.message || `${jobNames[kind]} ${job.state}.`, tone);
    } catch (error) {
      if (error instanceof Failure && error.status === 0) return;
    }
    ended.abort();
    refreshAll();
  });
  refreshAll();
}

/** @param {Api.Job} job one that is running */
export function jobBanner(job) {
  return h('div', {class: 'notice info', key: job.id}, h('span', 'spinner'),
    h('div', 'text stack tight',
      h('p', '', h('strong', '', `${jobNames[job.kind]} is running`), h('span', 'muted', ` · begun by ${job.user}, `, when(job.began))),
      job.message && h('p', '', prose(job.message)),
      job.progress?.map(p => h('div', {class: 'meter', key: `${p.work} ${p.table}`},
        progress(p.rows, p.total, p.table), h('span', 'hint', `${p.work} ${p.table}: ${count(p.rows)} rows`)))),
    h('div', 'actions', button('Cancel', () => api.cancelJob(job.id).then(refreshAll), {kind: 'small', label: 'Cancel the job'})));
}
