// The first step: where the source is, how its changes are captured, and a test.
import {trials} from '../lib/api.js';
import {button, checkbox, choices, field, form, input, submit} from '../lib/controls.js';
import {fill, h, patch} from '../lib/dom.js';
import {findingsView} from '../lib/findings.js';
import {Connection} from './connection.js';
import {altered, set} from './draft.js';
import {logScanFields} from './logscan.js';

/** @type {[string, string, string]} */
const copyOnly = ['none', 'Copy only', 'One copy of the rows. Nothing is added to the source.'];

/**
 * The default is first.
 * @type {Record<string, [string, string, string][]>}
 */
const captures = {
  ase: [
    ['triggers', 'Triggers', 'Adds triggers and a change table for each table. ASE need not reach Syphon.'],
    ['repagent', 'RepAgent', 'ASE sends its log, so nothing runs in your transactions. Try it outside production first.'],
    ['logscan', 'Log scan (experimental)', 'Syphon reads the log over its own connection. A selftest must pass on this build of ASE first.'],
    copyOnly,
  ],
  sqlanywhere: [['dbtran', 'Transaction log', 'Reads the log through SAP’s dbtran. Nothing runs in your transactions.'], copyOnly],
};

/** @param {import('./page.js').Wizard} wizard */
export function sourceStep({draft, next}) {
  const {source} = draft;
  const fields = h('div', 'stack'), findings = h('div', 'outcome'), footer = h('div', 'actions');
  const connection = new Connection(source, Object.keys(captures), changed);
  /** The source as it was when it last failed a test. */
  let failed = '';

  function changed() {
    if (!draft.storedName && source.url) draft.suggestName(connection.address?.database ?? '');
    fill(findings);
    draw();
    draft.changed();
  }

  /** @template {keyof Keys.Source} K @param {K} key @param {Keys.Source[K]} value */
  function edit(key, value) {
    set(source, key, value);
    changed();
  }

  /** @param {string} capture */
  function setCapture(capture) {
    if (capture !== 'repagent') delete source.repagent;
    if (capture !== 'logscan') delete source.logscan;
    edit('capture', capture);
  }

  /** @param {string} name @param {'listen' | 'advertise'} key @param {string} placeholder @param {string} hint */
  const agentField = (name, key, placeholder, hint) =>
    field(name, input({value: source.repagent?.[key] ?? '', placeholder}, value => edit('repagent', altered(source.repagent, key, value))), hint);

  function draw() {
    const offered = captures[connection.kind] ?? Object.values(captures).flat().filter((c, i, all) => all.lastIndexOf(c) === i);
    const capture = source.capture?.toLowerCase() ?? offered[0]?.[0] ?? '';
    patch(fields,
      choices('Product', [['ase', 'SAP ASE'], ['sqlanywhere', 'SQL Anywhere']], connection.kind, kind => {
        connection.kind = kind;
        setCapture('');
      }),
      connection.fields(), connection.security(),
      choices('Capture changes by', offered, capture, setCapture),
      capture === 'repagent' && h('div', {class: 'fields', key: 'agent'},
        agentField('Port for the agent', 'listen', '5100', 'ASE connects to Syphon here.'),
        agentField('Address that ASE knows Syphon by', 'advertise', 'host:5100', 'Only behind NAT, or for a floating address.')),
      capture === 'logscan' && logScanFields(source.logscan, scan => edit('logscan', scan)),
      h('details', 'more', h('summary', '', 'More options'), h('div', 'stack',
        connection.anywhereFields(),
        field('Character set', input({value: source.charset ?? '', placeholder: 'The server’s'}, value => edit('charset', value)), 'What the bytes really are, if the server’s label is wrong.'),
        checkbox('Remove trailing blanks from text', source.trim ?? false, on => edit('trim', on)),
        checkbox('A DBA sets up the source', source.setup === 'manual', on => edit('setup', on ? 'manual' : ''), 'A run then never changes the source’s schema.'))));
    const now = JSON.stringify(source);
    patch(footer,
      now === draft.tested ? [button('Test again', test), submit('Continue')]
        : [now === failed && button('Continue anyway', next, {kind: 'quiet'}), submit(now === failed ? 'Test again' : 'Test connection')]);
  }

  async function test() {
    const asked = JSON.stringify(source);
    fill(findings);
    const outcome = await trials.source(draft.sourceTrial());
    if (asked !== JSON.stringify(source)) return;
    [draft.tested, failed] = outcome.ready ? [asked, ''] : ['', asked];
    fill(findings, findingsView(outcome, 'Connected, and the source is ready.'));
    draw();
    footer.scrollIntoView({block: 'nearest'});
  }

  draw();
  return form(() => JSON.stringify(source) === draft.tested ? next() : test(), [fields, findings], footer);
}
