// What the tabs of a pipeline's page share.
import {api, pipelineAPI} from '../lib/api.js';
import {select} from '../lib/controls.js';
import {h, patch} from '../lib/dom.js';
import {live} from '../lib/live.js';
import {go, pipelineURL} from '../lib/route.js';

/** The page keeps pipeline and jobs current, and sends "change" when it has looked. */
export class Context extends EventTarget {
  /** @param {Dom.Visit} visit @param {Api.Pipeline} pipeline */
  constructor(visit, pipeline) {
    super();
    this.visit = visit;
    this.signal = visit.signal;
    this.name = pipeline.name;
    this.api = pipelineAPI(pipeline.name);
    this.pipeline = pipeline;
    /**
     * Newest first, and none for a viewer.
     * @type {Api.Job[]}
     */
    this.jobs = [];
  }

  /** Whether a job is running, so that no other can begin. */
  get busy() {
    return this.jobs.some(job => job.state === 'running');
  }

  /** The SQL target that the address names, or else the first. */
  get target() {
    const targets = this.pipeline.targets.filter(t => t.sql);
    return (targets.find(t => t.name === this.visit.query.get('target')) ?? targets[0])?.name;
  }

  /** Whether that target has been cut over. */
  get cutOver() {
    return this.pipeline.targets.some(t => t.cut_over && t.name === this.target);
  }

  /** The jobs that were for that target. */
  get targetJobs() {
    return this.jobs.filter(job => !job.target || job.target === this.target);
  }

  /**
   * Chooses that target, if there are several.
   * @param {string} tab
   */
  targetPicker(tab) {
    const targets = this.pipeline.targets.filter(t => t.sql);
    return targets.length > 1 &&
      select(targets.map(t => [t.name, t.name]), this.target ?? '', target => go(pipelineURL(this.name, tab, {target})), {'aria-label': 'Target'});
  }

  /**
   * A region that follows the pipeline and its jobs.
   * @param {() => Dom.Child} view
   */
  region(view) {
    const node = h('div', 'stack', view());
    this.addEventListener('change', () => patch(node, view()));
    return node;
  }

  /**
   * A region that is loaded again whenever a job has ended. Its data is too costly to poll.
   * @template T
   * @param {() => Promise<T>} load
   * @param {(data: T) => Dom.Child} view
   */
  afterJobs(load, view) {
    const region = live(this.signal, 0, load, view);
    const state = () => ({ended: this.jobs.find(job => job.ended)?.id, shown: `${this.busy} ${this.cutOver}`});
    let seen = state();
    this.addEventListener('change', () => {
      const {ended, shown} = state();
      if (ended !== seen.ended) region.refresh();
      if (shown !== seen.shown) region.redraw();
      seen = {ended, shown};
    });
    return region;
  }

  /**
   * The last job of some kinds that has ended, with its report.
   * @param {Api.JobKind[]} kinds
   */
  async lastJob(...kinds) {
    const last = this.targetJobs.find(job => job.ended && kinds.includes(job.kind));
    return last && api.job(last.id);
  }
}
