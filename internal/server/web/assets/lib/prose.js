import {h} from './dom.js';

/**
 * One of the server's messages, which are written for a terminal, as a sentence: it gets its
 * capital unless it starts with a name, and what is between backticks is set as code.
 * @param {string} message
 * @returns {Dom.Child}
 */
export function prose(message = '') {
  const parts = message.replace(/^[a-z](?=[a-z]* )/, first => first.toUpperCase()).split(/`([^`\n]+)`/);
  return message && parts.map((part, i) => i % 2 ? h('code', 'quoted', part) : part);
}
