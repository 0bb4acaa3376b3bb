// What an operator does to a pipeline. A step that loses something asks first, and says what.
// A list of choices has one for each target.
import {api, pipelineAPI} from '../lib/api.js';
import {choices} from '../lib/controls.js';
import {ask} from '../lib/dialog.js';
import {h} from '../lib/dom.js';
import {plural} from '../lib/format.js';
import {Failure} from '../lib/http.js';
import {refreshAll} from '../lib/live.js';
import {currentRoute, go, pipelineURL} from '../lib/route.js';
import {toast} from '../lib/toast.js';
import {follow} from './jobs.js';

/** @param {string[]} tables */
function named(tables) {
  const distinct = [...new Set(tables)];
  return distinct.length === 1 ? String(distinct[0]) : plural(distinct.length, 'table');
}

/**
 * @param {string} verb in the past tense
 * @param {Api.Choice[]} chosen
 * @param {(choice: Api.Choice) => Promise<Api.Affected>} request
 */
async function each(verb, chosen, request) {
  const tables = [];
  try {
    for (const choice of chosen) tables.push(...(await request(choice)).tables);
  } finally {
    refreshAll();
  }
  toast(`${verb} ${named(tables)}.`);
}

/** @param {string} name @param {Api.From} [from] */
export async function start(name, from) {
  await pipelineAPI(name).start({from});
  refreshAll();
}

/**
 * Where a run that is started again begins.
 * @param {Api.Pipeline} p
 */
export function restartNote({from}) {
  if (!from) return 'It goes on where it stopped.';
  return `A target that has not begun yet starts ${from === 'now' ? 'from now, without the changes that are waiting' : 'with a full copy'}, as was asked.`;
}

/** @param {Api.From} from @param {(from: Api.From) => void} changed @param {boolean} fresh it has never run here */
export function startChoices(from, changed, fresh) {
  return choices('Start from', [
    fresh ? ['stopped', 'Copy, then follow', 'Copies each table and then keeps it current. One that has run before goes on where it stopped.']
      : ['stopped', 'Where it stopped', 'Delivers what has been waiting, and copies any new table.'],
    ['copy', 'A full copy again', 'Empties each table that it has filled before, unless it merges, and copies all anew.'],
    ['now', 'Only changes from now', 'Nothing is copied. Changes that are waiting, and any unfinished copy, are lost.'],
  ], from, changed);
}

/** @param {string} name */
export function startFrom(name) {
  /** @type {Api.From} */
  let from = 'stopped';
  ask({title: `Start ${name}`, body: startChoices(from, chosen => from = chosen, false), confirm: 'Start', action: () => start(name, from)});
}

/** @param {string} name */
export function stop(name) {
  ask({
    title: `Stop ${name}?`, confirm: 'Stop pipeline',
    body: h('p', '', 'No change is lost. The source keeps them all until you start it again, so its change tables or its log grow meanwhile.'),
    action: () => pipelineAPI(name).stop().then(refreshAll),
  });
}

/** @param {string} name @param {Api.Choice[]} chosen */
export function pause(name, chosen) {
  return each('Paused', chosen, pipelineAPI(name).pause);
}

/** @param {string} name @param {Api.Choice[]} chosen */
export function resume(name, chosen) {
  return each('Resumed', chosen, pipelineAPI(name).resume);
}

/** @param {string} name @param {Api.Choice} choice */
export function accept(name, choice) {
  ask({
    title: 'Go on with the source’s columns?', confirm: 'Accept and resume',
    body: h('p', '', `${choice.tables ? named(choice.tables) : 'Each stopped table'} goes on with the columns that the source has now. One that the source has lost is no longer written to the target.`),
    action: () => each('Resumed', [choice], c => pipelineAPI(name).resume({...c, accept: true})),
  });
}

/** @param {string} name @param {Api.Choice[]} chosen */
export function reload(name, chosen) {
  const tables = chosen.flatMap(choice => choice.tables ?? []);
  /** @type {'copy' | 'now'} */
  let from = 'copy';
  ask({
    title: `Reload ${tables.length ? named(tables) : 'every table'}?`, confirm: 'Reload', danger: true,
    body: choices('Start again with', [
      ['copy', 'A full copy', 'The target’s table is emptied, unless it merges, and is incomplete until the copy ends.'],
      ['now', 'Only changes from now', 'The target keeps its rows, and never gets the changes that are waiting.'],
    ], from, value => from = value),
    action: () => each('Reloading', chosen, choice => pipelineAPI(name).reload({...choice, all: !choice.tables, from})),
  });
}

/** @param {string} name @param {Api.Verify} request */
export async function verify(name, request) {
  follow(await pipelineAPI(name).verify(request));
  if (!location.hash.startsWith(pipelineURL(name, 'verify'))) go(pipelineURL(name, 'verify', {target: request.target}));
}

/** @param {string} name @param {Api.Choice} choice */
export async function retry(name, choice) {
  follow(await pipelineAPI(name).retry(choice));
}

/** @param {string} name @param {Api.Setup} request */
export async function setup(name, request) {
  follow(await pipelineAPI(name).setup(request));
}

/** @param {string} name */
export function selftest(name) {
  ask({
    title: 'Run a selftest on the source?', confirm: 'Run selftest',
    body: h('p', '', 'It makes scratch tables, and removes them. If the pipeline reads ASE’s log, it also holds that log for some minutes, and cannot while a pipeline or another product does. Try it first on a server that is not in production.'),
    action: async () => follow(await pipelineAPI(name).selftest()),
  });
}

/** @param {string} name @param {Api.Choice} choice */
export function adopt(name, choice) {
  ask({
    title: 'Join this source and target?', confirm: 'Adopt', danger: true,
    body: h('p', '', 'Do this after either has moved or been replaced. If another target is still fed from these objects on the source, as when this pipeline is a test copy, that one gets no more changes.'),
    action: () => setup(name, {target: choice.target, adopt: true}),
  });
}

/** @param {string} name @param {string[]} tables */
export function removeTables(name, tables) {
  ask({
    title: `Remove ${named(tables)} from the pipeline?`, confirm: 'Remove', danger: true,
    body: h('p', '', 'Capture is taken off the source, for every target, and changes that have not been delivered are lost. The copied rows stay on the target.'),
    action: async () => follow(await pipelineAPI(name).removeTables([...new Set(tables)])),
  });
}

/**
 * Waits for a removal, whose job may go with the pipeline.
 * @param {Api.Job} job
 */
async function removed(job) {
  while (job.state === 'running') {
    await new Promise(resolve => setTimeout(resolve, 300));
    try {
      job = await api.job(job.id);
    } catch (error) {
      if (error instanceof Failure && error.status === 404) return;
      throw error;
    }
  }
  if (job.state !== 'done') throw new Error(job.message || 'The removal was cancelled.');
}

/** @param {string} name */
export function remove(name) {
  let teardown = 'yes';
  ask({
    title: `Remove ${name}?`, confirm: 'Remove pipeline', danger: true,
    body: [
      h('p', '', 'Its settings and stored passwords are gone for good. The copied rows stay on the target.'),
      choices('On the source', [
        ['yes', 'Remove Syphon’s objects', 'Triggers and change tables, or the hold on the log. Changes that have not been delivered are lost.'],
        ['force', 'Remove them without asking the target', 'For a target that is gone for good.'],
        ['no', 'Leave them', 'They go on recording, and can fill the source unless the pipeline runs elsewhere.'],
      ], teardown, value => teardown = value),
    ],
    async action() {
      await removed(await pipelineAPI(name).remove(teardown));
      toast(`Removed ${name}.`);
      if (currentRoute().path[1] === name) go('#/');
      refreshAll();
    },
  });
}
