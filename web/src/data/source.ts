// Responses come from the server, or in an exported page from the page itself.
import { encode, type State } from "./state";
import type { Outcome } from "./types";

/** The server does not answer. */
export class Unreachable extends Error {}
/** An exported page does not hold the response. */
export class LeftOut extends Error {}

interface Packed {
  requests: { view: string; params: State; response: number }[];
  responses: unknown[];
}

/** These only refine a response, so an exported page does without them. */
const refinements: State = { from: "", to: "", zoom: "", search: "" };

async function unpack(base64: string): Promise<Map<string, unknown>> {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const packed: Packed = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  return new Map(packed.requests.map(({ view, params, response }) => [`${view}?${encode(params)}`, packed.responses[response]]));
}

const embedded = document.getElementById("responses")?.textContent;
const stored = embedded ? unpack(embedded) : undefined;

async function call(path: string, init?: RequestInit): Promise<unknown> {
  let reply: Response;
  let text: string;
  try {
    reply = await fetch(new URL(`api/${path}`, location.origin + location.pathname), init);
    text = await reply.text();
  } catch {
    throw new Unreachable();
  }
  // Another server may have taken over the port.
  if (!reply.ok) throw new Unreachable(text);
  const body: { response?: unknown; error?: string } = JSON.parse(text);
  if (body.error) throw new Error(body.error);
  return body.response;
}

export async function fetchView(view: string, params: State): Promise<unknown> {
  if (!stored) return call(`${view}?${encode(params)}`);
  const response = (await stored).get(`${view}?${encode({ ...params, ...refinements })}`);
  if (response === undefined) throw new LeftOut();
  return response;
}

export const act = (action: string, params: State): Promise<Outcome> =>
  call(`${action}?${encode(params)}`, { method: "POST" }) as Promise<Outcome>;
