import {api} from '../lib/api.js';
import {h} from '../lib/dom.js';
import {count} from '../lib/format.js';
import {live} from '../lib/live.js';
import {badge, notice, pageHeader, table} from '../lib/views.js';

/** @param {Dom.Visit} visit */
export function hostsPage(visit) {
  return [
    pageHeader('Hosts', 'The servers that are alive, and how many pipelines each holds.'),
    live(visit.signal, 3000, api.server, server => [
      h('section', 'card', table('Hosts', [
        {title: 'Host', cell: host => [h('strong', '', host.name), host.name === server.name && h('span', 'muted', ' (this one)')]},
        {title: 'Role', cell: host => host.standby ? badge('standby') : badge('active', 'good')},
        {title: 'Pipelines', class: 'number', cell: host => count(host.pipelines)},
      ], server.hosts, host => host.name), h('footer', 'card-footer muted', `Syphon ${server.version}`)),
      !server.shared ? notice('info', 'This server keeps its state in a file, so it works alone. With the state in PostgreSQL, several share the pipelines, and take over from one that fails.')
        : server.hosts.length < 2 && notice('warn', 'No other server could take over from this one. Start a second with the same state.'),
    ]).node,
  ];
}
