import type { JSX } from "preact";
import { useRef } from "preact/hooks";
import { useKeys } from "./hooks";
import { Icon } from "./icon";

const keys: [keys: string, does: string][] = [
  ["Click", "Select the nearest dump"],
  ["Drag", "Compare the two ends of a range"],
  [", .", "Previous and next dump"],
  ["W S", "Zoom in and out; also Ctrl and the wheel"],
  ["A D", "Pan"],
  ["↑ ↓ ← →", "Walk a tree"],
  ["*", "Unfold all below a row"],
  ["1 … 8", "Switch tabs"],
  ["/", "Search"],
  ["Esc", "Clear the search, then the zoom, then the selection"],
  ["?", "This help"],
];

const signs: [sign: string, means: string][] = [
  ["~", "Estimated, as from sampling"],
  ["≥", "Some memory could not be counted"],
  ["–", "Not measured, which is not zero"],
];

export function Help(): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  const open = () => dialog.current?.showModal();
  useKeys({ "?": open });
  const list = (entries: [string, string][]) =>
    entries.map(([names, text]) => (
      <div key={names} class="fact">
        <span>{text}</span>
        <span>{names.split(" ").map((name) => (name === "…" ? name : <kbd key={name}>{name}</kbd>))}</span>
      </div>
    ));
  return (
    <>
      <button type="button" class="quiet" aria-label="Help" title="Keys and signs" onClick={open}>
        <Icon name="help" />
      </button>
      <dialog ref={dialog} aria-label="Keys and signs">
        <header>
          <h2>Keys and signs</h2>
          <button type="button" class="quiet" aria-label="Close" onClick={() => dialog.current?.close()}>
            <Icon name="close" />
          </button>
        </header>
        <section class="facts">{list(keys)}</section>
        <section class="facts">{list(signs)}</section>
        <p class="aside">
          The footprint is what the processes cost together: anonymous, swapped and shared memory and page tables, each page counted once.
          Hover over a column's title for its source, and over a number for its exact value.
        </p>
      </dialog>
    </>
  );
}
