import { createContext } from "preact";
import { useContext, useLayoutEffect, useRef, useState } from "preact/hooks";
import { fetchView, Unreachable } from "./source";
import { encode, type State } from "./state";
import type { Responses } from "./types";

export interface Connection {
  /** Counts the times that the server came back; everything is then requested again. */
  epoch: number;
  onLost(): void;
}

export const ConnectionContext = createContext<Connection>({ epoch: 0, onLost() {} });

/** The latest response for a view, or its error. */
export interface Fetched<T> {
  data?: T;
  error?: Error;
  /** True while data is still the response to an earlier request. */
  busy: boolean;
}

/**
 * Requests a view, and again when params or revision change. One request is in flight at a time and those in
 * between are skipped, so a drag is followed as fast as the server can respond. Without params it sends nothing.
 */
export function useResponse<V extends keyof Responses>(view: V, params: State | undefined, revision = 0): Fetched<Responses[V]> {
  const { epoch, onLost } = useContext(ConnectionContext);
  const request = params && `${view}?${encode(params)}`;
  const version = `${epoch} ${revision}`;
  const [last, setLast] = useState<{ request?: string; version?: string; data?: Responses[V]; error?: Error }>({});
  const waiting = useRef(false);

  useLayoutEffect(() => {
    if (!params || waiting.current || (last.request === request && last.version === version)) return;
    waiting.current = true;
    const settle = (result: typeof last) => {
      waiting.current = false;
      setLast({ request, version, ...result });
    };
    fetchView(view, params).then(
      (data) => settle({ data: data as Responses[V] }),
      (error: Error) => {
        if (!(error instanceof Unreachable)) return settle({ error });
        onLost();
        settle(last.request === request ? { data: last.data } : { error });
      },
    );
  });
  if (!params) return { busy: false };
  const busy = last.request !== request;
  return { data: last.data, error: busy ? undefined : last.error, busy };
}
