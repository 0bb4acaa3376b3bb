// The options of a log scan.
import {checkbox, field, input} from '../lib/controls.js';
import {h} from '../lib/dom.js';
import {altered} from './draft.js';

/** @param {Keys.LogScan | undefined} scan @param {(scan: Keys.LogScan) => void} changed */
export function logScanFields(scan, changed) {
  /** @type {(text: string, key: 'mark' | 'accept_growth' | 'dump_log', hint: string) => HTMLElement} */
  const option = (text, key, hint) => checkbox(text, scan?.[key] ?? false, on => changed(altered(scan, key, on)), hint);
  return h('div', {class: 'stack', key: 'logscan'},
    option('Mark the tables for replication', 'mark', 'The log then has their updates whole. Tables that are not marked need a broker.'),
    option('Start even if the log must grow', 'accept_growth', 'For a server whose truncation point cannot be moved.'),
    option('Truncate the log once it has been read', 'dump_log', 'Only if you take no log backups, which this would break.'),
    h('div', 'fields',
      field('Broker', input({value: scan?.broker?.address ?? '', placeholder: 'host:7003'}, value => changed(altered(scan, 'broker', altered(scan?.broker, 'address', value)))),
        'Only if several are approved for this source.'),
      field('Heartbeat', input({value: scan?.heartbeat?.every ?? '', placeholder: 'None'}, value => changed(altered(scan, 'heartbeat', altered(scan?.heartbeat, 'every', value)))),
        'Such as 1m. It writes to a table, so that an idle log moves.')));
}
