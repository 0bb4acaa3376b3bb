// The fields that say where a source or a target is, and how to log in.
import {button, field, filePicker, input, select} from '../lib/controls.js';
import {h} from '../lib/dom.js';
import {toast} from '../lib/toast.js';
import {blank, format, isFile, kindOf, parse, ports} from './address.js';
import {altered, kept, set} from './draft.js';

export class Connection {
  /** @param {Keys.Side} side @param {string[]} kinds those that it may be, the default first @param {() => void} changed */
  constructor(side, kinds, changed) {
    this.side = side;
    this.kinds = kinds;
    this.changed = changed;
    /** As it was typed. There is none while the URL is edited whole. */
    this.address = side.url ? parse(side.url) : blank(kinds[0] ?? '');
    this.stored = side.password === kept;
  }

  get kind() {
    return this.address?.kind ?? kindOf(this.side.url ?? '');
  }

  /** Drops the keys that have a field here, and that the kind does not take. */
  set kind(kind) {
    const {side, address} = this;
    const alike = address && (address.kind in ports) && (kind in ports);
    if (kind !== 'sqlanywhere') set(side, 'server', '');
    if (kind !== 'sqlanywhere') set(side, 'client', '');
    if (kind === 'sqlanywhere') set(side, 'tls', altered(altered(side.tls, 'cert', ''), 'key', ''));
    if (isFile(kind)) set(side, 'tls', undefined);
    if (!alike || side.password === kept) set(side, 'password', '');
    this.stored = false;
    this.move(alike ? {...address, kind, port: '', parameters: ''} : blank(kind));
  }

  /** @param {import('./address.js').Address} address */
  move(address) {
    this.address = address;
    set(this.side, 'url', format(address));
    this.changed();
  }

  /**
   * A whole URL that is pasted fills every field.
   * @param {ClipboardEvent} event
   */
  paste(event) {
    const address = parse(event.clipboardData?.getData('text').trim() ?? '');
    if (!address || !this.kinds.includes(address.kind) || isFile(address.kind)) return;
    event.preventDefault();
    if (address.kind !== this.kind) this.kind = address.kind;
    if (address.password) this.side.password = address.password;
    this.move(address);
  }

  /**
   * A field for one key.
   * @param {string} name
   * @param {'url' | 'server' | 'client'} key
   * @param {string} hint
   */
  key(name, key, hint) {
    return field(name, input({value: this.side[key] ?? '', required: key === 'url'}, value => {
      set(this.side, key, value);
      this.changed();
    }), hint);
  }

  password() {
    const {password = ''} = this.side;
    const reference = /^\$\{(env|file|vault):/.test(password);
    return field('Password', input({
      type: reference ? 'text' : 'password', autocomplete: 'new-password', value: password === kept ? '' : password,
      placeholder: this.stored ? 'Stored; type it again if the address changes' : '',
    }, value => {
      set(this.side, 'password', value || (this.stored ? kept : ''));
      this.changed();
    }), 'Stored encrypted. Or a reference, such as ${vault:…}.');
  }

  fields() {
    const {address} = this;
    if (!address) return h('div', 'fields', this.key('URL', 'url', 'It has a reference or a secret in it, so it is edited whole.'), this.password());
    /** @type {(name: string, part: keyof import('./address.js').Address, props: Dom.Props, hint?: string) => HTMLElement} */
    const part = (name, part, props, hint) => field(name, input({...props, value: address[part]}, value => this.move({...address, [part]: value})), hint);
    const onpaste = (/** @type {ClipboardEvent} */ event) => this.paste(event);
    if (isFile(address.kind)) {
      return h('div', 'fields', part('File', 'host', {required: true, placeholder: address.kind === 'sqlite' ? 'copy.db' : 'changes.jsonl'}, 'It is kept in the server’s own folder for files.'));
    }
    if (address.kind === 'kafka') {
      return [h('div', 'fields', part('Brokers', 'host', {required: true, placeholder: 'broker1:9092,broker2:9092', onpaste})),
        h('div', 'fields', part('User', 'user', {}, 'Leave it empty if there is no login.'), address.user && this.password())];
    }
    return [
      h('div', 'fields place',
        part('Host', 'host', {required: true, onpaste}, 'Or paste a whole URL here.'),
        part('Port', 'port', {placeholder: ports[address.kind], inputmode: 'numeric', pattern: '\\d{1,5}'}),
        part('Database', 'database', {required: true})),
      h('div', 'fields', part('User', 'user', {required: true}), this.password()),
    ];
  }

  anywhereFields() {
    return this.kind === 'sqlanywhere' && h('div', 'fields',
      this.key('Server name', 'server', 'Only if the host runs several.'),
      this.key('Folder of SAP’s client', 'client', 'Only if it is not in its usual place on Syphon’s host.'));
  }

  /** @template {keyof Keys.TLS} K @param {K} key @param {string} value */
  setTLS(key, value) {
    set(this.side, 'tls', altered(this.side.tls, key, value));
    this.changed();
  }

  /** @param {string} name @param {'ca' | 'cert' | 'key'} key @param {string} otherwise what applies without one */
  certificate(name, key, otherwise) {
    const value = this.side.tls?.[key];
    const state = !value ? otherwise : value === kept ? 'Stored' : value.includes('-----BEGIN') ? 'Uploaded' : value;
    const chosen = (/** @type {string} */ text) => text.includes('-----BEGIN') ? this.setTLS(key, text)
      : toast('That file is not PEM text. Convert it first, as with openssl x509 -inform der.', 'bad');
    return h('div', 'field', h('span', 'name', name),
      h('div', 'actions', filePicker('Choose file', chosen, message => toast(message, 'bad'), name),
        value && button('', () => this.setTLS(key, ''), {icon: 'close', kind: 'quiet', label: `Remove the ${name}`})),
      h('span', 'hint', state));
  }

  security() {
    if (isFile(this.kind)) return false;
    const {tls} = this.side;
    const mode = tls?.mode?.toLowerCase() ?? (tls ? 'verify' : '');
    // Without the key, PostgreSQL goes by its URL's sslmode, and the others use no TLS.
    const postgres = this.kind === 'postgres';
    /** @type {[string, string][]} */
    const modes = [['verify', 'On, and check the certificate'], ['insecure', 'On, without checking the certificate'], postgres ? ['off', 'Off'] : ['', 'Off']];
    const sslmode = /[?&](sslmode=[^&]*)/.exec(this.side.url ?? '')?.[1];
    if (postgres) modes.unshift(['', sslmode ? `As the URL says: ${sslmode}` : 'If the server offers it']);
    const on = mode === 'verify' || mode === 'insecure';
    return [
      h('div', 'fields',
        field('TLS', select(modes, mode === 'off' && !postgres ? '' : mode, value => {
          if (!value) delete this.side.tls;
          this.setTLS('mode', value);
          if (value && sslmode && this.address) {
            const rest = this.address.parameters.slice(1).split('&').filter(parameter => parameter !== sslmode).join('&');
            this.move({...this.address, parameters: rest && `?${rest}`});
          }
        })),
        mode === 'verify' ? field('Name in the certificate', input({value: tls?.server_name ?? '', placeholder: this.address?.host}, value => this.setTLS('server_name', value))) : h('span')),
      on && h('div', 'fields',
        mode === 'verify' && this.certificate('CA certificate', 'ca', 'Otherwise the system’s'),
        this.kind !== 'sqlanywhere' && [this.certificate('Client certificate', 'cert', 'If the server asks for one'), this.certificate('Client key', 'key', 'With no passphrase')]),
    ];
  }
}
