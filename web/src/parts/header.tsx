import type { JSX } from "preact";
import type { State } from "../data/state";
import type { Overview } from "../data/types";
import { Anchor } from "./controls";
import { Value } from "./facts";
import { Help } from "./help";
import { switchTheme } from "./hooks";
import { Icon, Logo } from "./icon";
import { LiveButtons } from "./live";

interface Props {
  overview: Overview;
  state: State;
  warnings: string[];
  lost: boolean;
}

export function Header({ overview: { outline, live, exported }, state, warnings, lost }: Props): JSX.Element {
  const title = outline.subject || outline.name.split(/[/\\]/).at(-1);
  const running = live?.running && !lost;
  return (
    <header class="top">
      <div class="subject">
        <Logo />
        <div>
          <h1 title={outline.subject}>{title}</h1>
          <small>
            {running && <b class="pulse">Live</b>}
            {title === outline.name ? "memcensus" : outline.name}
          </small>
        </div>
      </div>
      <dl class="stats">
        {outline.facts.map((fact) => (
          <div key={fact.label}>
            <dt>{fact.label}</dt>
            <dd>
              <Value fact={fact} /> {fact.note && <small>{fact.note}</small>}
            </dd>
          </div>
        ))}
      </dl>
      {running && <LiveButtons tracking={live.tracking} state={state} />}
      <div class="tools">
        {warnings.length > 0 && (
          <Anchor to={{ tab: "findings" }} class="pill warning" title={warnings.join("\n")}>
            <Icon name="warning" /> {warnings.length === 1 ? "1 warning" : `${warnings.length} warnings`}
          </Anchor>
        )}
        {exported && exported.leftOut.length > 0 && (
          <Anchor to={{ tab: "findings" }} class="pill" title={exported.leftOut.join("\n")}>
            <Icon name="info" /> Thinned export
          </Anchor>
        )}
        <button type="button" class="quiet" aria-label="Switch theme" title="Light or dark" onClick={switchTheme}>
          <Icon name="theme" />
        </button>
        <Help />
      </div>
    </header>
  );
}

export function Banners({ overview: { outline, before, live }, lost }: Pick<Props, "overview" | "lost">): JSX.Element {
  const banner = (look: string, title: string, text: string) => (
    <p key={text} class={`banner ${look}`} role="status">
      <Icon name={look ? "warning" : "info"} />
      <span>
        <b>{title}</b> {text}
      </span>
    </p>
  );
  return (
    <>
      {lost &&
        banner(
          "grave",
          "Lost the connection to memcensus.",
          "This is what it last sent. The page carries on by itself if the connection comes back.",
        )}
      {!lost && live && !live.running && banner("", "The target has ended.", `The recording is complete, in ${outline.name}.`)}
      {[before, outline].flatMap((side) => side?.damage?.map((text) => banner("warning", `${side.name}:`, `${text}.`)))}
    </>
  );
}
