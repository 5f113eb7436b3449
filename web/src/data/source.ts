// Answers come from the server, or in an exported page from the page itself.
import { encode, type State } from "./state";
import type { Outcome } from "./types";

/** The server does not answer. */
export class Unreachable extends Error {}
/** An exported page does not hold the answer. */
export class LeftOut extends Error {}

interface Packed {
  questions: { view: string; params: State; answer: number }[];
  answers: unknown[];
}

/** These only sharpen an answer, so an exported page does without them. */
const refinements: State = { from: "", to: "", zoom: "", search: "" };

async function unpack(base64: string): Promise<Map<string, unknown>> {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const packed: Packed = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  return new Map(packed.questions.map(({ view, params, answer }) => [`${view}?${encode(params)}`, packed.answers[answer]]));
}

const embedded = document.getElementById("answers")?.textContent;
const held = embedded ? unpack(embedded) : undefined;

async function call(path: string, init?: RequestInit): Promise<unknown> {
  let response: Response;
  let text: string;
  try {
    response = await fetch(new URL(`api/${path}`, location.origin + location.pathname), init);
    text = await response.text();
  } catch {
    throw new Unreachable();
  }
  // Another server may have taken over the port.
  if (!response.ok) throw new Unreachable(text);
  const body: { answer?: unknown; error?: string } = JSON.parse(text);
  if (body.error) throw new Error(body.error);
  return body.answer;
}

export async function ask(view: string, params: State): Promise<unknown> {
  if (!held) return call(`${view}?${encode(params)}`);
  const answer = (await held).get(`${view}?${encode({ ...params, ...refinements })}`);
  if (answer === undefined) throw new LeftOut();
  return answer;
}

export const act = (action: string, params: State): Promise<Outcome> =>
  call(`${action}?${encode(params)}`, { method: "POST" }) as Promise<Outcome>;
