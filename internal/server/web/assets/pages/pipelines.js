// All pipelines, grouped by health.
import {api} from '../lib/api.js';
import {button, linkButton, searchBox} from '../lib/controls.js';
import {h} from '../lib/dom.js';
import {count, duration, label, plural, product, rate, unknown} from '../lib/format.js';
import {may} from '../lib/http.js';
import {icon} from '../lib/icons.js';
import {live} from '../lib/live.js';
import {prose} from '../lib/prose.js';
import {pipelineURL} from '../lib/route.js';
import {empty, pageHeader, progress, toneOf, unseen} from '../lib/views.js';
import {importDialog} from '../wizard/import.js';

/**
 * The most urgent first.
 * @type {Api.Health[]}
 */
const order = ['failing', 'warning', 'starting', 'healthy', 'paused', 'stopped', 'finished', 'draft'];

/** @param {string} name @param {string} value */
function figure(name, value) {
  return h('div', '', h('dt', '', name), h('dd', '', value));
}

/** @param {Api.Pipeline} p */
function row(p) {
  return h('li', {key: p.name}, h('a', {href: pipelineURL(p.name)},
    h('div', 'what',
      h('strong', '', p.name),
      h('span', 'route', product(p.source.kind) || 'No source', icon('arrow'), unseen(' to '), p.targets.map(t => product(t.kind)).join(', ') || 'No target'),
      p.message && p.health !== 'healthy' && h('span', `why ${toneOf(p.health)}`, prose(p.message)),
      p.started && p.estimated_rows > 0 && progress(p.copied_rows, p.estimated_rows, 'Copy')),
    h('dl', 'figures',
      figure('Tables', p.tables ? count(p.tables) : unknown),
      figure('Rows/s', p.started ? rate(p.rate) : unknown),
      figure('Lag', duration(p.lag_seconds)),
      figure('Backlog', count(p.backlog)))));
}

/** @param {Api.Pipeline[]} pipelines */
function groups(pipelines) {
  return order.map(health => {
    const members = pipelines.filter(p => p.health === health);
    return members.length > 0 && h('section', {class: 'group', key: health, 'aria-label': label(health)},
      h('h2', '', h('span', `dot ${toneOf(health)}`), label(health), ' ', h('span', 'muted', count(members.length))),
      h('ul', 'card pipelines', members.map(row)));
  });
}

/** @param {Dom.Visit} visit */
export function pipelinesPage(visit) {
  let search = '';
  /** @param {Api.Pipeline} p */
  const matches = p => [p.name, p.source.address, ...p.targets.map(t => t.address)].some(text => text.toLowerCase().includes(search.trim().toLowerCase()));
  const list = live(visit.signal, 2000, api.pipelines, pipelines => {
    if (pipelines.length === 0) {
      return h('section', 'card', empty('flow', 'No pipelines yet',
        `A pipeline copies tables out of SAP ASE or SQL Anywhere, and keeps the copy current.${may('operator') ? '' : ' An operator can add one.'}`,
        may('operator') && linkButton('Create the first', '#/new', {kind: 'primary'})));
    }
    const found = pipelines.filter(matches);
    return [
      (pipelines.length > 5 || search) && searchBox('Search by name or address', text => {
        search = text;
        list.redraw();
      }, search),
      found.length ? groups(found) : empty('search', 'None matches', `Clear the search to see all ${plural(pipelines.length, 'pipeline')}.`),
    ];
  });
  return [
    pageHeader('Pipelines', '', may('operator') && [
      button('Import YAML', importDialog, {icon: 'upload'}), linkButton('New pipeline', '#/new', {kind: 'primary', icon: 'plus'})]),
    list.node,
  ];
}
