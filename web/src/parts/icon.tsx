import type { JSX } from "preact";

const paths = {
  right: "M6 4l4 4-4 4",
  left: "M10 4L6 8l4 4",
  close: "M4 4l8 8M12 4l-8 8",
  search: "M7 2.5a4.5 4.5 0 100 9 4.5 4.5 0 000-9zM10.5 10.5L14 14",
  copy: "M5.5 5.5h8v8h-8zM10.5 5.5v-3h-8v8h3",
  check: "M3 8.5l3.5 3.5L13 4.5",
  warning: "M8 2.5L14.5 13.5h-13zM8 6.5v3.2M8 11.6v.1",
  info: "M8 2a6 6 0 100 12A6 6 0 008 2zM8 7.5V11M8 5.2v.1",
  help: "M8 1.5a6.5 6.5 0 100 13 6.5 6.5 0 000-13zM6.2 6.3a1.85 1.85 0 112.6 1.7c-.6.3-.8.7-.8 1.2M8 11.4v.1",
  theme: "M13.5 9.5A5.8 5.8 0 016.5 2.5a5.8 5.8 0 107 7z",
  link: "M2.5 5.5h10l-2.5-2.5M13.5 10.5h-10l2.5 2.5",
  arrow: "M3 8h10M9 4l4 4-4 4",
  zoom: "M7 2.5a4.5 4.5 0 100 9 4.5 4.5 0 000-9zM10.5 10.5L14 14M5 7h4M7 5v4",
};

export function Icon({ name }: { name: keyof typeof paths }): JSX.Element {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={paths[name]} />
    </svg>
  );
}

export function Logo(): JSX.Element {
  return (
    <svg class="logo" viewBox="0 0 20 20" aria-hidden="true">
      <rect width="11" height="20" rx="2" fill="var(--hue-0)" />
      <rect x="12.5" width="7.5" height="11" rx="2" fill="var(--hue-1)" />
      <rect x="12.5" y="12.5" width="7.5" height="7.5" rx="2" fill="var(--hue-2)" />
    </svg>
  );
}
