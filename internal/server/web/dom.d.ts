// What lib/dom.js builds from, and what a page is given.
declare namespace Dom {
  /** What is false or empty is left out. A number must be formatted first. */
  type Child = Node | string | false | null | undefined | Child[];

  type Handlers = {[Name in keyof HTMLElementEventMap as `on${Name}`]?: (event: HTMLElementEventMap[Name]) => unknown};

  type Attribute =
    | 'autocapitalize' | 'autocomplete' | 'autofocus' | 'class' | 'datetime' | 'disabled' | 'download' | 'hidden' | 'href' | 'id'
    | 'inputmode' | 'max' | 'maxlength' | 'min' | 'minlength' | 'name' | 'open' | 'pattern' | 'placeholder' | 'readonly' | 'required' | 'role'
    | 'rows' | 'scope' | 'spellcheck' | 'tabindex' | 'title' | 'type' | 'wrap' | `aria-${string}` | `data-${string}`;

  /** There is no style, which the content policy forbids. */
  type Props = Handlers & {[Name in Attribute]?: string | number | boolean} & {
    /** Tells an element from its siblings, in a patch. */
    key?: string;
    value?: string | number;
    checked?: boolean;
    indeterminate?: boolean;
  };

  /** One stay on a page. */
  interface Visit {
    /** Aborts when the page is left. */
    signal: AbortSignal;
    query: URLSearchParams;
    /** A page sets this, to have the user asked before leaving. */
    unsaved?: () => boolean;
  }
}
