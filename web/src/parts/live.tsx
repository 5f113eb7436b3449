// The buttons of a running recording.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { act } from "../data/source";
import type { State } from "../data/state";
import type { Outcome } from "../data/types";
import { Anchor } from "./controls";
import { Icon } from "./icon";
import { emptyStateFor } from "./notices";

export function LiveButtons({ tracking, state }: { tracking: boolean; state: State }): JSX.Element {
  const [pending, setPending] = useState<ReadonlySet<string>>(new Set());
  const [outcome, setOutcome] = useState<Outcome & { confirm?: () => void }>();
  const selected = (state.tab ?? "processes") === "processes" ? state.row : state.process;
  /** Runs an action. If check names a call that returns a warning, it shows that first and waits for confirmation. */
  const press = async (action: string, check?: string) => {
    const send = (what: string) =>
      act(what, { process: selected }).catch((error: Error) => ({ ok: false, text: error.message || emptyStateFor(error).title }));
    setOutcome(undefined);
    setPending((was) => new Set(was).add(action));
    const warning = check ? await send(check) : undefined;
    if (!warning?.text) setOutcome(await send(action));
    else setOutcome(warning.ok ? { ...warning, confirm: () => press(action) } : warning);
    setPending((was) => new Set([...was].filter((other) => other !== action)));
  };
  const button = (action: string, label: string, help: string, check?: string) => (
    <button
      type="button"
      title={help}
      class={pending.has(action) ? "pending" : ""}
      disabled={pending.has(action)}
      onClick={() => press(action, check)}
    >
      {label}
    </button>
  );
  return (
    <div class="actions">
      {button("dump", "Dump now", "Take a detailed dump of every process")}
      {button("minimize", "Minimize", "Ask the processes to collect garbage and trim, then take a dump")}
      {tracking
        ? button("track-stop", "Stop tracking", "Stop recording allocations")
        : button("track-start", "Start tracking", "Record allocations by call stack")}
      {button("heap-dump", "Heap dump", "Write the objects of a process's heap to a file", "heap-dump-cost")}
      {outcome && (
        <output class={outcome.ok ? "status" : "status failed"}>
          <Icon name={outcome.ok && !outcome.confirm ? "check" : "warning"} />
          <span>
            {outcome.text} {outcome.link && <Anchor to={outcome.link}>Show</Anchor>}
          </span>
          {outcome.confirm && (
            <button type="button" onClick={outcome.confirm}>
              Dump anyway
            </button>
          )}
          <button type="button" class="quiet" aria-label="Dismiss" onClick={() => setOutcome(undefined)}>
            <Icon name="close" />
          </button>
        </output>
      )}
    </div>
  );
}
