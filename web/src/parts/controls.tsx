import type { ComponentChildren, JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import { colourOf } from "../data/colour";
import { adjust, hrefOf, navigate } from "../data/state";
import type { Menu, Params } from "../data/types";
import { useKeys } from "./hooks";
import { Icon } from "./icon";

interface AnchorProps {
  to: Params;
  children: ComponentChildren;
  class?: string;
  title?: string;
  tabIndex?: number;
  style?: Record<string, string>;
}

export function Anchor({ to, ...rest }: AnchorProps): JSX.Element {
  const follow = (event: MouseEvent) => {
    event.stopPropagation();
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    navigate(to);
  };
  return <a href={hrefOf(to)} onClick={follow} {...rest} />;
}

export function Swatch({ hue }: { hue: string }): JSX.Element {
  return <i class="swatch" style={{ background: colourOf(hue) }} />;
}

interface MenuProps {
  /** The key of the state that it sets. */
  name: string;
  label: string;
  menu?: Menu;
  /** What no longer applies after another choice. */
  clears?: Params;
}

export function Segments({ name, label, menu, clears }: MenuProps): JSX.Element | null {
  if (!menu || menu.choices.length < 2) return null;
  return (
    <fieldset class="segments" aria-label={label}>
      {menu.choices.map((choice) => (
        <button
          key={choice.value}
          type="button"
          aria-pressed={choice.value === menu.chosen}
          onClick={() => navigate({ ...clears, [name]: choice.value })}
        >
          {choice.label}
        </button>
      ))}
    </fieldset>
  );
}

export function Select({ name, label, menu, clears }: MenuProps): JSX.Element | null {
  if (!menu || menu.choices.length < 2) return null;
  return (
    <select aria-label={label} value={menu.chosen} onChange={(event) => navigate({ ...clears, [name]: event.currentTarget.value })}>
      {menu.choices.map((choice) => (
        <option key={choice.value} value={choice.value}>
          {choice.label}
        </option>
      ))}
    </select>
  );
}

export function Search({ value }: { value: string }): JSX.Element {
  const input = useRef<HTMLInputElement>(null);
  useKeys({ "/": () => input.current?.select() });
  const leave = (event: KeyboardEvent) => {
    if (event.key === "Escape") adjust({ search: "" });
    if (event.key === "Escape" || event.key === "Enter") input.current?.blur();
  };
  return (
    <label class="search">
      <Icon name="search" />
      <input
        ref={input}
        aria-label="Search"
        placeholder="Search"
        spellcheck={false}
        value={value}
        onInput={(event) => adjust({ search: event.currentTarget.value })}
        onKeyDown={leave}
      />
      {!value && <kbd>/</kbd>}
    </label>
  );
}

export function Copy({ text, label }: { text: () => string; label: string }): JSX.Element {
  const [outcome, setOutcome] = useState<"check" | "warning">();
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(text());
      setOutcome("check");
    } catch {
      setOutcome("warning");
    }
    setTimeout(() => setOutcome(undefined), 1500);
  };
  return (
    <button
      type="button"
      class="quiet"
      aria-label={label}
      title={outcome === "warning" ? "The browser refused the clipboard" : label}
      onClick={copy}
    >
      <Icon name={outcome ?? "copy"} />
    </button>
  );
}
