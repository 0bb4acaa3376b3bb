// The document that the wizard edits. Fields change it in place, so keys that have no field stay.
import {trials} from '../lib/api.js';

/** Stands for a secret that the server has, and does not send. */
export const kept = '${kept}';

/**
 * Sets a key, or removes it for a value that is empty, so that its default applies.
 * @template {object} T
 * @template {keyof T} K
 * @param {T} map
 * @param {K} key
 * @param {T[K] | undefined} value
 */
export function set(map, key, value) {
  if (!value || (typeof value === 'object' && Object.values(value).every(item => item === undefined || item === ''))) delete map[key];
  else map[key] = value;
}

/**
 * A copy of a map with one key changed, or removed.
 * @template {object} T
 * @template {keyof T} K
 * @param {T | undefined} map
 * @param {K} key
 * @param {T[K] | undefined} value
 */
export function altered(map, key, value) {
  const copy = /** @type {T} */ ({...map});
  set(copy, key, value);
  return copy;
}

/** @param {Keys.Pipeline} document */
function targetsOf(document) {
  return document.targets ?? (document.target ? [document.target] : []);
}

/**
 * Gives each masked secret of a side the value that it had before.
 * @param {Keys.Side | undefined} side
 * @param {Keys.Side | undefined} before
 * @returns {boolean} whether any had none, and is now missing
 */
function unmask(side, before) {
  let lost = false;
  /** @type {<T extends object>(map: T | undefined, old: T | undefined, keys: (keyof T)[]) => void} */
  const restore = (map, old, keys) => keys.forEach(key => {
    // One that was masked before is the server's to put back.
    if (!map || !String(map[key]).includes(kept) || String(old?.[key]).includes(kept)) return;
    lost ||= !old?.[key];
    set(map, key, old?.[key]);
  });
  restore(side, before, ['url', 'password']);
  restore(side?.tls, before?.tls, ['ca', 'cert', 'key']);
  for (const store of /** @type {const} */ (['trust_store', 'key_store'])) restore(side?.tls?.[store], before?.tls?.[store], ['password', 'key_password']);
  restore(side?.bcp, before?.bcp, ['password']);
  return lost;
}

/** Sends "change" after each edit. */
export class Draft extends EventTarget {
  /** @param {Api.Document} [stored] of the pipeline that is edited @param {string[]} taken the names of the others */
  constructor(stored, taken = []) {
    super();
    /** @type {Keys.Pipeline} */
    this.document = stored?.document ?? {};
    this.storedName = stored?.document.name;
    this.revision = stored?.revision;
    this.taken = taken.map(name => name.toLowerCase());
    /** The name that was made up, which follows the database's until the user gives one. */
    this.suggested = '';
    this.saved = this.fingerprint();
    /** It was stored with leave to empty the target's tables. */
    this.emptied = this.targets.some(target => target.existing === 'truncate');
    /** The source as it was when it last passed a test, or was stored. */
    this.tested = stored ? JSON.stringify(this.source) : '';
    /** @type {{source: string, objects: Promise<Api.Object[]>} | undefined} */
    this.catalog = undefined;
  }

  get source() {
    return this.document.source ??= {};
  }

  get targets() {
    return targetsOf(this.document);
  }

  /** A document with `targets` goes on having it. */
  set targets(list) {
    const several = list.length > 1 || this.document.targets !== undefined;
    set(this.document, 'targets', several ? list : undefined);
    if (several) delete this.document.target;
    else this.document.target = list[0];
  }

  /** The document without the sides that a step has added, and nothing has been typed in. */
  pruned() {
    const document = {...this.document};
    set(document, 'source', document.source);
    set(document, 'target', document.target);
    set(document, 'targets', document.targets?.filter(target => Object.keys(target).length > 0));
    return document;
  }

  fingerprint() {
    return JSON.stringify(this.pruned());
  }

  changed() {
    this.dispatchEvent(new Event('change'));
  }

  /** @param {string} database */
  suggestName(database) {
    if (this.document.name && this.document.name !== this.suggested) return;
    const stem = database.replace(/[^\p{L}\p{N} ._-]/gu, '_').replace(/^[ ._-]+/, '').slice(0, 56).trim() || 'pipeline';
    let name = stem;
    for (let n = 2; this.taken.includes(name.toLowerCase()); n++) name = `${stem}-${n}`;
    this.document.name = this.suggested = name;
  }

  /** @returns {Api.Trial} */
  trial() {
    return {document: this.pruned(), pipeline: this.storedName};
  }

  /**
   * A fault in a later step must not stand in the way of an earlier one.
   * @returns {Api.Trial}
   */
  sourceTrial() {
    return {document: {name: this.document.name, source: this.source}, pipeline: this.storedName};
  }

  /**
   * The source's tables and views, which are listed once for each source.
   * @param {boolean} [again]
   */
  objects(again) {
    const source = JSON.stringify(this.source);
    if (!again && this.catalog?.source === source) return this.catalog.objects;
    const objects = trials.tables(this.sourceTrial());
    this.catalog = {source, objects};
    objects.catch(() => this.catalog = undefined);
    return objects;
  }

  /**
   * Takes the document from YAML. The server sends no secret back, so one that was typed in
   * the YAML is lost, and since it cannot be told from the others, they go with it.
   * @param {string} yaml
   * @returns {Promise<boolean>} whether any secret has to be given again
   */
  async read(yaml) {
    const {document} = await trials.convert({yaml, pipeline: this.storedName});
    const typed = JSON.stringify(document).split(kept).length > yaml.split(kept).length;
    const before = typed ? {} : this.document, olds = targetsOf(before);
    const lost = [
      unmask(document.source, before.source),
      ...targetsOf(document).map((target, i) => unmask(target, olds.find(old => old.url === target.url) ?? olds[i])),
    ];
    this.document = document;
    return lost.includes(true);
  }
}
