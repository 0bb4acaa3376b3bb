// The outcome of a check.
import {h} from './dom.js';
import {count, plural} from './format.js';
import {icon} from './icons.js';
import {prose} from './prose.js';
import {code, notice} from './views.js';

/** Thousands of tables can each have the same finding. */
const limit = 100;

/** @param {Api.Finding} finding */
function item({severity, table, target, message, sql}) {
  const tone = severity === 'error' ? 'bad' : severity === 'warning' ? 'warn' : 'info';
  return h('li', tone, icon(tone), h('div', 'stack tight',
    h('p', '', h('span', 'unseen', `${severity}: `), (table || target) && h('strong', '', [target, table].filter(Boolean).join(' · '), ': '), prose(message)),
    sql && code(sql, 'SQL')));
}

/** @param {Api.Finding[]} findings */
function list(findings) {
  return findings.length > 0 && h('ul', 'findings', findings.slice(0, limit).map(item),
    findings.length > limit && h('li', 'muted', `And ${count(findings.length - limit)} more.`));
}

/** @param {Api.Findings} outcome @param {string} success what to say if nothing is in the way */
export function findingsView({ready, findings}, success) {
  const notes = findings.filter(f => f.severity === 'note');
  const errors = findings.filter(f => f.severity === 'error');
  const fixes = errors.flatMap(f => f.sql ?? []);
  return h('div', 'stack',
    ready ? notice('good', success)
      : notice('bad', `${plural(errors.length, 'problem')} to mend first.${fixes.length ? ' Where there is SQL, have a DBA run it, and test again.' : ''}`),
    list(findings.filter(f => f.severity !== 'note')),
    fixes.length > 1 && h('details', 'more', h('summary', '', 'All of that SQL together'), code(fixes.join('\n'), 'all the SQL')),
    notes.length > 0 && h('details', {class: 'more', key: 'notes'}, h('summary', '', plural(notes.length, 'note')), list(notes)));
}
