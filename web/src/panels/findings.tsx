import type { JSX } from "preact";
import type { Finding } from "../data/types";
import { Anchor } from "../parts/controls";
import { Value } from "../parts/facts";
import { Icon } from "../parts/icon";
import { EmptyNotice, emptyStateFor, Notes } from "../parts/notices";
import type { PanelProps } from "./panel";

const maxHeadlines = 3;

const Kind = ({ finding }: { finding: Finding }): JSX.Element => (
  <b class={finding.kind === "killed" ? "kind grave" : "kind"}>{finding.kind}</b>
);

/** The first few findings, above the timeline. */
export function Headlines({ findings }: { findings: Finding[] }): JSX.Element {
  return (
    <ul class="headlines" aria-label="Findings">
      {findings.slice(0, maxHeadlines).map((finding) => (
        <li key={finding.text}>
          <Anchor to={finding.link ?? { tab: "findings" }} title={finding.text}>
            <Kind finding={finding} />
            <span>{finding.text}</span>
            <em>
              Evidence <Icon name="arrow" />
            </em>
          </Anchor>
        </li>
      ))}
    </ul>
  );
}

export function FindingsPanel({ findings: { data, error, busy }, overview }: PanelProps): JSX.Element {
  const leftOut = overview.exported?.leftOut ?? [];
  const warnings = [
    ...(data?.warnings ?? []).map((text) => ({ text, warning: true })),
    ...(data?.notes ?? []),
    ...leftOut.map((text) => ({ text })),
  ];
  return (
    <div class="panel prose" role="tabpanel" aria-busy={busy}>
      {error && <EmptyNotice empty={emptyStateFor(error)} />}
      {data?.findings.length === 0 && (
        <EmptyNotice
          empty={{ title: "Nothing was found", text: "There is no sign of a leak, of fragmentation, of lost sharing or of a kill." }}
        />
      )}
      {data?.findings.map((finding) => (
        <article key={finding.text}>
          <Kind finding={finding} />
          <p>{finding.text}</p>
          <footer>
            {finding.facts.map((fact) => (
              <span key={fact.label}>
                <small>{fact.label}</small> <Value fact={fact} />
              </span>
            ))}
            {finding.link && (
              <Anchor to={finding.link}>
                Evidence <Icon name="arrow" />
              </Anchor>
            )}
          </footer>
        </article>
      ))}
      {warnings.length > 0 && <h3>About the data</h3>}
      <Notes notes={warnings} />
    </div>
  );
}
