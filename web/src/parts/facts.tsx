import type { JSX } from "preact";
import { exactly, isChange, show } from "../data/format";
import type { Cell, Fact, Kind, Section } from "../data/types";
import { Anchor } from "./controls";

/** The class that colours a change. Its sign says the same. */
export const trendOf = (kind: Kind, value: Cell | undefined): string =>
  isChange(kind) && typeof value === "number" && value !== 0 ? (value > 0 ? "up" : "down") : "";

export function Value({ fact: { kind, value, sign } }: { fact: Omit<Fact, "label"> }): JSX.Element {
  return (
    <span class={`value ${trendOf(kind, value)}`} title={exactly(kind, value)} data-value={value ?? undefined}>
      {sign}
      {show(kind, value)}
    </span>
  );
}

export function Sections({ sections }: { sections: Section[] }): JSX.Element {
  return (
    <>
      {sections.map(({ title, facts }) => (
        <section key={title} class="facts">
          <h3>{title}</h3>
          {facts.map((fact, place) => (
            <div key={place} class="fact">
              <span>
                {fact.link ? <Anchor to={fact.link}>{fact.label}</Anchor> : fact.label}
                {fact.note && <small>{fact.note}</small>}
              </span>
              {fact.value !== "" && <Value fact={fact} />}
            </div>
          ))}
        </section>
      ))}
    </>
  );
}
