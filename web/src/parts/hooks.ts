import type { RefObject } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";

export function useSize(element: RefObject<HTMLElement | null>): { width: number; height: number } {
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const target = element.current;
    if (!target) return;
    const measure = () =>
      setSize((was) =>
        was.width === target.clientWidth && was.height === target.clientHeight
          ? was
          : { width: target.clientWidth, height: target.clientHeight },
      );
    const observer = new ResizeObserver(measure);
    measure();
    observer.observe(target);
    return () => observer.disconnect();
  }, [element]);
  return size;
}

const darkSystem = matchMedia("(prefers-color-scheme: dark)");
const currentTheme = (): string => document.documentElement.dataset.theme ?? (darkSystem.matches ? "dark" : "light");

export function switchTheme(): void {
  document.documentElement.dataset.theme = currentTheme() === "dark" ? "light" : "dark";
  darkSystem.dispatchEvent(new Event("change"));
}

/** Canvases must be painted again when this changes. */
export function useTheme(): string {
  const [theme, setTheme] = useState(currentTheme);
  useLayoutEffect(() => {
    const update = () => setTheme(currentTheme());
    darkSystem.addEventListener("change", update);
    return () => darkSystem.removeEventListener("change", update);
  }, []);
  return theme;
}

/** Calls a key's handler wherever on the page it is pressed, except in a field. */
export function useKeys(handlers: Record<string, (() => void) | undefined>): void {
  useLayoutEffect(() => {
    const listener = (event: KeyboardEvent) => {
      const handler = handlers[event.key.toLowerCase()];
      const isTaken = event.target instanceof Element && event.target.closest("input, select, dialog");
      if (!handler || isTaken || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      handler();
    };
    addEventListener("keydown", listener);
    return () => removeEventListener("keydown", listener);
  });
}
