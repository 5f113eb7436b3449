import { createContext } from "preact";
import { useContext, useLayoutEffect, useRef, useState } from "preact/hooks";
import { ask, Unreachable } from "./source";
import { encode, type State } from "./state";
import type { Answers } from "./types";

export interface Connection {
  /** Counts the times that the server came back; everything is then asked again. */
  epoch: number;
  onLost(): void;
}

export const ConnectionContext = createContext<Connection>({ epoch: 0, onLost() {} });

export interface Answer<T> {
  data?: T;
  error?: Error;
  /** True while data is still the answer to an earlier question. */
  busy: boolean;
}

/**
 * Asks a question, and again when it or revision changes. One is on its way at a time and those in
 * between are skipped, so a drag is followed as fast as the server can answer. No params asks nothing.
 */
export function useAnswer<V extends keyof Answers>(view: V, params: State | undefined, revision = 0): Answer<Answers[V]> {
  const { epoch, onLost } = useContext(ConnectionContext);
  const question = params && `${view}?${encode(params)}`;
  const version = `${epoch} ${revision}`;
  const [last, setLast] = useState<{ question?: string; version?: string; data?: Answers[V]; error?: Error }>({});
  const waiting = useRef(false);

  useLayoutEffect(() => {
    if (!params || waiting.current || (last.question === question && last.version === version)) return;
    waiting.current = true;
    const settle = (result: typeof last) => {
      waiting.current = false;
      setLast({ question, version, ...result });
    };
    ask(view, params).then(
      (data) => settle({ data: data as Answers[V] }),
      (error: Error) => {
        if (!(error instanceof Unreachable)) return settle({ error });
        onLost();
        settle(last.question === question ? { data: last.data } : { error });
      },
    );
  });
  if (!params) return { busy: false };
  const busy = last.question !== question;
  return { data: last.data, error: busy ? undefined : last.error, busy };
}
