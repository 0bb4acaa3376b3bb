// The wizard, which makes a pipeline or edits one.
import {api, pipelineAPI} from '../lib/api.js';
import {button, linkButton} from '../lib/controls.js';
import {fill, h, patch} from '../lib/dom.js';
import {reason} from '../lib/format.js';
import {icon} from '../lib/icons.js';
import {prose} from '../lib/prose.js';
import {go, pipelineURL} from '../lib/route.js';
import {loading, notice, pageHeader} from '../lib/views.js';
import {restartNote} from '../pipeline/actions.js';
import {columnsStep} from './columns.js';
import {Draft} from './draft.js';
import {takeImport} from './import.js';
import {sourceStep} from './source.js';
import {startStep} from './start.js';
import {tablesStep} from './tables.js';
import {targetStep} from './target.js';
import {secretsLost, yamlPanel} from './yaml.js';

/**
 * What a step is given.
 * @typedef {object} Wizard
 * @property {Draft} draft
 * @property {boolean} running the pipeline that is edited has been started
 * @property {() => void} next
 * @property {() => void} back
 * @property {(start?: Api.Start) => Promise<void>} save stores the draft, and leaves
 */

/**
 * A step is open once those before it are done. Its caution is for a pipeline that exists.
 * @type {{name: string, title: string, lead: string, caution?: string, done: (draft: Draft) => unknown, show: (wizard: Wizard) => Dom.Child}[]}
 */
const steps = [
  {
    name: 'Source', title: 'Connect to the source', show: sourceStep, done: d => d.source.url,
    lead: 'The test changes nothing. It says what the login lacks, and gives the SQL for it.',
    caution: 'To capture in another way, remove the pipeline and make it anew.',
  },
  {
    name: 'Tables', title: 'Choose tables', show: tablesStep, done: d => d.document.tables,
    lead: 'Tick them one by one, or add a pattern, which also takes tables that are made later.',
    caution: 'A table that you untick goes on being captured. To take that off the source, remove the table on the pipeline’s page instead.',
  },
  {
    name: 'Columns', title: 'Review columns, types and keys', show: columnsStep, done: () => true,
    lead: 'Every table is mapped already. Change only what you want different.',
    caution: 'Another key, filter, name or type stops a table that has started, until you reload it.',
  },
  {
    name: 'Target', title: 'Choose the target', show: targetStep, done: d => d.targets.length > 0 && d.targets.every(t => t.url),
    lead: 'Syphon creates the tables or topics that are missing.',
    caution: 'A new target gets a copy of its own. For one that you take out, triggers go on keeping changes until `syphon teardown --target` is run for it.',
  },
  {name: 'Start', title: 'Check and start', show: startStep, done: () => false, lead: 'The check changes nothing on either side.'},
];

/** @param {Dom.Visit} visit @param {Draft} draft @param {Api.Pipeline} [pipeline] that is edited */
function editor(visit, draft, pipeline) {
  const running = pipeline?.started ?? false;
  const stepper = h('ol', 'stepper'), card = h('section', 'card'), tools = h('div', 'actions');
  const yaml = yamlPanel(draft, () => open(Math.min(at, reach()), false));
  let at = 0;
  visit.unsaved = () => draft.fingerprint() !== draft.saved || yaml.edited();

  const reach = () => steps.findIndex(step => !step.done(draft));

  /** @param {Api.Start} [start] */
  async function save(start) {
    if (yaml.edited()) {
      yaml.show(true);
      throw new Error('The YAML has edits that are not applied. Apply or discard them first.');
    }
    const document = draft.pruned();
    const name = draft.storedName ?? (await api.addPipeline({document, start})).name;
    if (draft.storedName) {
      draft.revision = (await pipelineAPI(name).save({document, revision: draft.revision})).revision;
      draft.saved = draft.fingerprint();
      if (start) await pipelineAPI(name).start(start);
    }
    visit.unsaved = undefined;
    go(pipelineURL(name));
  }

  function draw() {
    patch(stepper, steps.map((step, i) => h('li', '',
      h('button', {type: 'button', disabled: i > reach() && i !== at, 'aria-current': i === at ? 'step' : undefined, onclick: () => open(i)},
        h('span', {class: `numeral ${i < at ? 'done' : ''}`, 'aria-hidden': true}, i < at ? icon('check') : String(i + 1)), h('span', 'name', step.name)))));
    patch(tools,
      h('button', {type: 'button', class: 'button', 'aria-pressed': !yaml.node.hidden, onclick() {
        yaml.show(yaml.node.hidden);
        draw();
      }}, icon('code'), 'YAML'),
      draft.storedName && button('Save', () => save()),
      linkButton('Cancel', draft.storedName ? pipelineURL(draft.storedName) : '#/', {kind: 'quiet'}));
  }

  /** @param {number} index @param {boolean} focus */
  function open(index, focus = true) {
    const step = steps[index];
    if (!step) return;
    at = index;
    const title = h('h2', {tabindex: -1}, step.title);
    fill(card, h('header', 'card-header', h('div', 'titles', title, h('p', 'lead', step.lead),
      draft.storedName && step.caution && h('p', 'lead', prose(step.caution)))),
      h('div', 'padded step', step.show({draft, running, save, next: () => open(at + 1), back: () => open(at - 1)})));
    draw();
    if (!focus) return;
    draft.changed();
    title.focus({preventScroll: true});
    scrollTo(0, 0);
  }

  draft.addEventListener('change', draw);
  open(0, false);
  return [
    pageHeader(draft.storedName ? `Edit ${draft.storedName}` : 'New pipeline', pipeline?.started && `Saving restarts it. ${restartNote(pipeline)}`, tools),
    h('nav', {'aria-label': 'Steps'}, stepper),
    h('div', 'wizard', card, yaml.node),
  ];
}

/** @param {Dom.Visit} visit @param {string} [name] of the pipeline to edit */
export function wizardPage(visit, name) {
  const node = h('div', 'stack', loading());
  const imported = takeImport();
  async function load() {
    if (name) {
      const [stored, pipeline] = await Promise.all([pipelineAPI(name).document(), pipelineAPI(name).get()]);
      return editor(visit, new Draft(stored), pipeline);
    }
    const draft = new Draft(undefined, (await api.pipelines()).map(p => p.name));
    draft.document = imported ?? {};
    const [header, ...rest] = editor(visit, draft);
    return [header, imported && notice('info', secretsLost), rest];
  }
  load().then(page => fill(node, page), error => fill(node, notice('bad', reason(error), button('Try again', () => go(location.hash)))));
  return node;
}
