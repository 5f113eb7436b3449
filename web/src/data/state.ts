// The selection, the tab and the filters live in the URL's fragment, so Back works and a view can be linked.
import { useLayoutEffect, useState } from "preact/hooks";
import type { Params } from "./types";

export type State = Readonly<Partial<Record<string, string>>>;

const read = (): State => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

let state = read();
let urlTimer: ReturnType<typeof setTimeout> | undefined;
const listeners = new Set<(state: State) => void>();

function publish(next: State): void {
  state = next;
  for (const listener of listeners) listener(next);
}

addEventListener("popstate", () => {
  clearTimeout(urlTimer);
  publish(read());
});

export const currentState = (): State => state;

/** Leaves out what is empty, and sorts, so that equal states give equal text. */
export function encode(values: State): string {
  const pairs = Object.entries(values).filter((pair): pair is [string, string] => Boolean(pair[1]));
  return new URLSearchParams(pairs.sort(([a], [b]) => (a < b ? -1 : 1))).toString();
}

export const hrefOf = (link: Params): string => `#${encode({ ...state, ...link })}`;

/** Makes a step that Back undoes. */
export function navigate(link: Params): void {
  clearTimeout(urlTimer);
  history.replaceState(null, "", hrefOf({}));
  if (hrefOf(link) === hrefOf({})) return;
  history.pushState(null, "", hrefOf(link));
  publish(read());
}

/** Amends the last step, as typing and dragging do. Browsers limit how often the URL may change. */
export function adjust(link: Params): void {
  publish(Object.fromEntries(new URLSearchParams(hrefOf(link).slice(1))));
  clearTimeout(urlTimer);
  urlTimer = setTimeout(() => history.replaceState(null, "", hrefOf({})), 150);
}

export function useViewState(): State {
  const [value, setValue] = useState(state);
  useLayoutEffect(() => {
    listeners.add(setValue);
    return () => void listeners.delete(setValue);
  }, []);
  return value;
}
