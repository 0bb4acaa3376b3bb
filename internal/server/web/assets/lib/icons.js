import {svg} from './dom.js';

const circle = 'M12 3a9 9 0 1 0 0 18a9 9 0 0 0 0-18';

/** Strokes on a grid of 24. */
const paths = {
  flow: 'M3 6h5v5H3zM16 13h5v5h-5zM8 8.5h2a2 2 0 0 1 2 2v3a2 2 0 0 0 2 2h2',
  bell: 'M5 17h14l-1.5-2.5V10a5.5 5.5 0 0 0-11 0v4.5zM10 20.5h4',
  host: 'M4 5h16v6H4zM4 14h16v6H4zM7.5 8h.01M7.5 17h.01',
  user: 'M12 4a4 4 0 1 0 0 8a4 4 0 0 0 0-8M5 20c.5-3 3-4.5 7-4.5s6.5 1.5 7 4.5',
  users: 'M9 5a3.5 3.5 0 1 0 0 7a3.5 3.5 0 0 0 0-7M3 19c.5-2.5 2.5-4 6-4s5.5 1.5 6 4M16 5.5a3.3 3.3 0 0 1 0 6M18.5 15.5c1.4.7 2.2 1.9 2.5 3.5',
  list: 'M9 6h11M9 12h11M9 18h11M4.5 6h.01M4.5 12h.01M4.5 18h.01',
  plus: 'M12 5v14M5 12h14',
  play: 'M8 5v14l11-7z',
  pause: 'M9 5v14M15 5v14',
  stop: 'M6.5 6.5h11v11h-11z',
  reload: 'M19.5 12a7.5 7.5 0 1 1-2.5-5.6L19.5 9M19.5 4v5h-5',
  trash: 'M4.5 7h15M9.5 7V4h5v3M6.5 7l1 13h9l1-13',
  edit: 'M4 20l1-4.5L16 4.5L19.5 8l-11 11zM14 7l3 3',
  check: 'M5 12.5l4.5 4.5L19 7.5',
  close: 'M6 6l12 12M18 6L6 18',
  more: 'M4.5 12h1M11.5 12h1M18.5 12h1',
  arrow: 'M4 12h16M14.5 6.5L20 12l-5.5 5.5',
  search: 'M10.5 4a6.5 6.5 0 1 0 0 13a6.5 6.5 0 0 0 0-13M15.5 15.5L20 20',
  copy: 'M9 9h11v11H9zM5.5 15H4V4h11v1.5',
  download: 'M12 4v11M7.5 11l4.5 4.5l4.5-4.5M5 20h14',
  upload: 'M12 16V5M7.5 9L12 4.5L16.5 9M5 20h14',
  code: 'M8.5 7l-5 5l5 5M15.5 7l5 5l-5 5',
  database: 'M5 6c0-4 14-4 14 0s-14 4-14 0v12c0 4 14 4 14 0V6M5 12c0 4 14 4 14 0',
  pulse: 'M3 12h4l3-7l4 14l3-7h4',
  key: 'M8 11a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9M11.5 12.5L20 4M16.5 7.5l3 3',
  leave: 'M10 4H5v16h5M10 12h10M16 8l4 4l-4 4',
  light: 'M12 8a4 4 0 1 0 0 8a4 4 0 0 0 0-8M12 3v1.5M12 19.5V21M3 12h1.5M19.5 12H21M5.6 5.6l1 1M17.4 17.4l1 1M5.6 18.4l1-1M17.4 6.6l1-1',
  dark: 'M20 14.5A8.5 8.5 0 1 1 9.5 4A7 7 0 0 0 20 14.5',
  system: 'M3.5 5h17v11h-17zM9 20h6M12 16v4',
  good: `${circle}M8 12.5l3 3l5-6`,
  info: `${circle}M12 11v5.5M12 7.7h.01`,
  bad: `${circle}M9 9l6 6M15 9l-6 6`,
  warn: 'M12 4L2.5 20h19zM12 10v4.5M12 17.2h.01',
};

/** @typedef {keyof typeof paths} Icon */

/**
 * A decoration, which a screen reader passes.
 * @param {Icon} name
 */
export function icon(name) {
  return svg('svg', {class: 'icon', viewBox: '0 0 24 24', 'aria-hidden': 'true'}, svg('path', {d: paths[name]}));
}
