import type { JSX } from "preact";
import { LeftOut, Unreachable } from "../data/source";
import type { EmptyState, Note } from "../data/types";
import { Anchor, Copy } from "./controls";
import { Icon } from "./icon";

/** Shows an empty state: why there is nothing to show, and which command would change that. */
export function EmptyNotice({ empty: { title, text, command } }: { empty: EmptyState }): JSX.Element {
  return (
    <div class="empty">
      <h2>{title}</h2>
      {text && <p>{text}</p>}
      {command && (
        <div class="command">
          <code>{command}</code>
          <Copy label="Copy the command" text={() => command} />
        </div>
      )}
    </div>
  );
}

export function emptyStateFor(error: Error): EmptyState {
  if (error instanceof LeftOut) {
    return {
      title: "This export leaves out this view",
      text: "The recording that it was made from has it.",
      command: "memcensus view FILE",
    };
  }
  if (error instanceof Unreachable) {
    return {
      title: "memcensus does not answer",
      text: "It was stopped, or the connection broke. A new one prints a new address.",
      command: "memcensus view FILE",
    };
  }
  return { title: "This cannot be shown", text: error.message };
}

export function Notes({ notes }: { notes?: Note[] }): JSX.Element | null {
  if (!notes?.length) return null;
  return (
    <ul class="notes">
      {notes.map(({ text, warning, link }) => (
        <li key={text} class={warning ? "warning" : ""}>
          <Icon name={warning ? "warning" : "info"} />
          <span>
            {text} {link && <Anchor to={link}>Go there</Anchor>}
          </span>
        </li>
      ))}
    </ul>
  );
}
