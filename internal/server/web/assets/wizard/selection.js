// Which of the source's tables a document's entries choose, by the engine's rules.
import {set} from './draft.js';

/** @param {Api.Object} object */
export const fullName = object => `${object.owner}.${object.name}`;

/** @param {string} text */
export const isPattern = text => /[*?]/.test(text);

/**
 * Whether a name fits a pattern. It backs up only to the last star, where a regular
 * expression with many would hang the page.
 * @param {string[]} pattern its characters
 * @param {string[]} name its characters
 */
function fits(pattern, name) {
  let p = 0, n = 0, star = -1, taken = 0;
  while (n < name.length) {
    if (pattern[p] === '*') [star, taken] = [p++, n];
    else if (pattern[p] === '?' || pattern[p] === name[n]) [p, n] = [p + 1, n + 1];
    else if (star >= 0) [p, n] = [star + 1, ++taken];
    else return false;
  }
  return pattern.slice(p).every(character => character === '*');
}

export class Selection {
  /** @param {Keys.Pipeline} document @param {Api.Object[]} objects */
  constructor(document, objects) {
    this.document = document;
    this.objects = objects;
    /**
     * By their names in lower case, with and without the owner.
     * @type {Map<string, Api.Object[]>}
     */
    this.index = new Map();
    for (const object of objects) {
      for (const name of [object.name.toLowerCase(), fullName(object).toLowerCase()]) this.index.set(name, [...this.index.get(name) ?? [], object]);
    }
    /** @type {Map<Api.Object, Keys.Table>} */
    this.chosen = new Map();
    /**
     * Entries that choose nothing.
     * @type {Keys.Table[]}
     */
    this.idle = [];
    this.resolve();
  }

  /**
   * Letter case is ignored only where nothing matches exactly.
   * @param {string} text a name or a pattern
   */
  matches(text) {
    const bare = text.replace(/[[\]]/g, '');
    const candidates = isPattern(text) ? this.objects.filter(o => !o.view) : this.index.get(text.toLowerCase()) ?? this.index.get(bare.toLowerCase()) ?? [];
    for (const fold of [String, (/** @type {string} */ name) => name.toLowerCase()]) {
      for (const form of new Set([text, bare])) {
        const pattern = [...fold(form)];
        const found = candidates.filter(o => fits(pattern, [...fold(o.name)]) || fits(pattern, [...fold(fullName(o))]));
        if (found.length > 0) return found;
      }
    }
    return [];
  }

  /** An entry that names a table wins over a pattern, and the first pattern over the rest. */
  resolve() {
    const excepted = new Set(this.document.except?.flatMap(text => this.matches(text)));
    this.chosen.clear();
    this.idle = [];
    for (const entry of this.document.tables ?? []) {
      const found = this.matches(entry.name), pattern = isPattern(entry.name);
      if (found.length === 0) this.idle.push(entry);
      for (const object of found) {
        if (!pattern || !(this.chosen.has(object) || excepted.has(object))) this.chosen.set(object, entry);
      }
    }
  }

  /** @param {Api.Object[]} objects */
  add(objects) {
    const wanted = new Set(objects);
    set(this.document, 'except', this.document.except?.filter(text => isPattern(text) || !this.matches(text).some(o => wanted.has(o))));
    this.resolve();
    this.append(objects.filter(o => !this.chosen.has(o)).map(o => ({name: fullName(o)})));
  }

  /**
   * One that a pattern would still choose becomes an exception to it.
   * @param {Api.Object[]} objects
   */
  remove(objects) {
    const entries = new Set(objects.map(o => this.chosen.get(o)));
    set(this.document, 'tables', this.document.tables?.filter(entry => isPattern(entry.name) || !entries.has(entry)));
    this.resolve();
    set(this.document, 'except', [...this.document.except ?? [], ...objects.filter(o => this.chosen.has(o)).map(fullName)]);
    this.resolve();
  }

  /** @param {Keys.Table[]} entries */
  append(entries) {
    set(this.document, 'tables', [...this.document.tables ?? [], ...entries]);
    this.resolve();
  }

  /**
   * Exceptions go with the last pattern.
   * @param {Keys.Table} entry
   */
  drop(entry) {
    set(this.document, 'tables', this.document.tables?.filter(other => other !== entry));
    if (!this.document.tables?.some(other => isPattern(other.name))) delete this.document.except;
    this.resolve();
  }

  /**
   * The entry for this table alone, which starts as a copy of its pattern's.
   * @param {Api.Object} object
   */
  own(object) {
    const entry = this.chosen.get(object);
    if (entry && !isPattern(entry.name)) return entry;
    const copy = /** @type {Keys.Table} */ ({...JSON.parse(JSON.stringify(entry ?? {})), name: fullName(object)});
    this.append([copy]);
    return copy;
  }
}
