import { ChevronLeft, ChevronRight, Pause, Play, SkipBack, SkipForward } from "lucide-react";
import { type KeyboardEvent, useEffect, useRef, useState } from "react";
import { clock, moment } from "../format";
import { Attributes } from "../parts/Attributes";
import { IconButton } from "../parts/controls";
import { Caveats } from "../parts/service";
import { Words } from "../parts/states";
import { eventLink } from "../route";
import type { Envelope, Note, Step, Story } from "../types";

const TITLES: Record<string, string> = {
  timer: "A timer is due",
  tick: "A tick",
  session: "Time passes",
  response: "A result",
};

function titleOf({ kind, event }: Step) {
  return event ? `${kind === "update" ? "Update of " : ""}${event.type}` : (TITLES[kind] ?? kind);
}

/** That a node without a condition has passed it is no news. */
const isNews = (note: Note) =>
  note.what !== "condition" || Object.keys(note.values).length > 0 || !note.text.endsWith("true");

export function Made({ response }: { response: Envelope }) {
  return (
    <div className="made">
      <b>→ {response.type}</b> <Attributes data={response.data} />
    </div>
  );
}

interface Props {
  story: Story;
  /** −1 is before the first step. */
  index: number;
  onIndex: (index: number) => void;
}

export function Player({ story: { steps, caveats }, index, onIndex }: Props) {
  const [isPlaying, setPlaying] = useState(false);
  const list = useRef<HTMLOListElement>(null);
  const last = steps.length - 1;
  const move = (to: number) => {
    setPlaying(false);
    onIndex(Math.max(-1, Math.min(to, last)));
  };
  useEffect(() => {
    if (!isPlaying) return;
    if (index >= last) return setPlaying(false);
    const timer = setTimeout(() => onIndex(index + 1), index < 0 ? 100 : 1000);
    return () => clearTimeout(timer);
  }, [isPlaying, index, last]);
  useEffect(() => void list.current?.children[Math.max(index, 0)]?.scrollIntoView({ block: "nearest" }), [index]);
  const onKey = (event: KeyboardEvent) => {
    const to = { ArrowDown: index + 1, ArrowUp: index - 1, Home: 0, End: last }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    move(to);
  };
  const hasSessions = new Set(steps.map((step) => step.session)).size > 1;
  const hasVersions = steps[0]?.version !== steps[last]?.version;
  const spansDays = steps[0]?.time.slice(0, 10) !== steps[last]?.time.slice(0, 10);

  return (
    <div className="player">
      <div className="row" role="toolbar" aria-label="Playback">
        <IconButton icon={SkipBack} label="To the start" onClick={() => move(-1)} />
        <IconButton icon={ChevronLeft} label="Step back" onClick={() => move(index - 1)} />
        <IconButton
          icon={isPlaying ? Pause : Play}
          label={isPlaying ? "Pause" : "Play"}
          onClick={() => {
            if (index >= last) onIndex(-1);
            setPlaying(!isPlaying);
          }}
        />
        <IconButton icon={ChevronRight} label="Step forward" onClick={() => move(index + 1)} />
        <IconButton icon={SkipForward} label="To the end" onClick={() => move(last)} />
        <span className="quiet" role="status">
          Step {index + 1} of {steps.length}
        </span>
      </div>
      <Caveats caveats={caveats} />
      <ol
        ref={list}
        className="timeline"
        tabIndex={0}
        aria-label="Steps; the arrow keys move through them"
        onKeyDown={onKey}
      >
        {steps.map((step, n) => (
          <li key={n} aria-current={n === index ? "step" : undefined} data-ahead={n > index} onClick={() => move(n)}>
            <time title={step.time}>{spansDays ? moment(step.time).slice(5) : clock(step.time)}</time>
            <div>
              <div>
                <b>{titleOf(step)}</b>{" "}
                {hasSessions && step.session !== null && <span className="badge">{step.session}</span>}{" "}
                {hasVersions && <span className="badge">version {step.version}</span>}{" "}
                {step.event && <Attributes data={step.event.data} />}
              </div>
              {n <= index &&
                step.notes.filter(isNews).map((note, at) => (
                  <div key={at} className={note.what === "dead letter" ? "note error" : "note"}>
                    {note.node && <b>{note.node} </b>}
                    <Words text={note.text} />
                    {Object.entries(note.values).map(([name, value]) => (
                      <code key={name} className="reading">
                        {name} = {JSON.stringify(value)}
                      </code>
                    ))}
                  </div>
                ))}
              {n === index && step.version && step.event && (
                <a href={eventLink(step.event)}>What the other rules did with it</a>
              )}
              {n <= index && step.responses.map((response, at) => <Made key={at} response={response} />)}
            </div>
          </li>
        ))}
      </ol>
    </div>
  );
}
