import { FlaskConical } from "lucide-react";
import { useEffect, useMemo, useState } from "react";
import { useApi } from "../api";
import { useDraft, useSettled } from "../draft";
import { count, moment } from "../format";
import { useKept } from "../kept";
import { Empty, Notice, Waiting } from "../parts/states";
import { nodesOf } from "../patterns/wiring";
import { TypedInput } from "../rules/TypedInput";
import type { Mapping, Sample, Story } from "../types";
import { asMapping, asText, put, typedFields } from "../values";
import { KeepAsTest } from "./KeepAsTest";
import { type Lights, lightsAt } from "./lights";
import { Made, Player } from "./Player";
import { EMPTY_SAMPLE, SampleChoice, SampleForm, sampleOf } from "./SampleForm";

interface Props {
  subject: { section: string; name: string };
  pattern: Mapping;
  onLights?: (lights: Lights | undefined) => void;
  /** Says only what the rule would do, and keeps the steps for those who ask. */
  brief?: boolean;
}

export function Trial({ subject: { section, name }, pattern, onLights, brief }: Props) {
  const draft = useDraft();
  const onDisk = useApi<Sample[]>("samples", { stamp: draft.outline.revision, smooth: true }).data ?? [];
  // The draft's tests have its renames, and those that were only just kept.
  const stored = draft.access.saves
    ? [...draft.all("tests").map(sampleOf), ...onDisk.filter((other) => other.name.endsWith(".jsonl"))]
    : onDisk;
  // One sample serves all rules and patterns, so that what was typed for a pattern is there for its rule.
  const kept = `sample.${draft.access.application}`;
  const [chosen, setSample] = useKept<Sample | null>(kept, null);
  const [typed, setTyped] = useKept<Sample | null>(`${kept}.own`, null);
  const type = (changed: Sample) => {
    setTyped({ ...changed, name: "" });
    setSample({ ...changed, name: "" });
  };
  const likely = Object.values(nodesOf(pattern)).flatMap((node) =>
    [node.event, ...Object.values(asMapping(node.events))].map(asText),
  );
  const fit = ({ given }: Sample) => likely.filter((type) => given.some((event) => event.type === type)).length;
  const sample =
    stored.find((other) => other.name === chosen?.name) ??
    chosen ??
    stored.toSorted((a, b) => fit(b) - fit(a) || b.given.length - a.given.length)[0] ??
    EMPTY_SAMPLE;
  const wanted = section === "patterns" ? typedFields(pattern.inputs) : [];
  const [inputs, setInputs] = useState(() =>
    asMapping(
      draft
        .all("rules")
        .map(({ value }) => asMapping(value))
        .find((rule) => rule.pattern === name)?.with,
    ),
  );
  const given = Object.fromEntries(
    Object.entries(inputs).filter(([key]) => wanted.some((input) => input.name === key)),
  );
  const missing = wanted.filter((input) => input.required && !(input.name in given));

  const request = JSON.stringify({ edits: draft.edits, section, name, inputs: given, sample });
  const settled = useSettled(request, 350);
  const body: { sample: Sample } = JSON.parse(settled);
  const isReady = body.sample.given.length > 0 && !missing.length && !!name;
  const run = useApi<Story>("try", { body, enabled: isReady, smooth: true, stamp: draft.outline.revision });
  const story = isReady && !run.error ? run.data : undefined;
  const isStale = request !== settled || run.isFetching;
  const [isKeeping, setKeeping] = useState(false);
  const mayKeep = draft.mayEdit() && draft.access.saves && section === "rules" && sample.given.length > 0;

  const [position, setPosition] = useState(Infinity);
  const index = Math.min(position, (story?.steps.length ?? 0) - 1);
  const shape = JSON.stringify(pattern);
  const lights = useMemo(() => story && lightsAt(story.steps, index, pattern), [story, index, shape]);
  useEffect(() => onLights?.(isStale ? undefined : lights), [lights, isStale]);
  const [showsSteps, setShowsSteps] = useState(!brief);

  const outcome = () => {
    if (!sample.given.length) {
      return (
        <Empty icon={FlaskConical} title="No events yet">
          Add some, or choose a sample. Nothing is sent anywhere.
        </Empty>
      );
    }
    if (missing.length)
      return <Notice>{`Fill in ${missing.map((input) => `\`${input.name}\``).join(" and ")} first.`}</Notice>;
    if (run.error) return <Notice tone="error">{run.error.message}</Notice>;
    if (!story) return <Waiting>Trying…</Waiting>;
    if (!story.steps.length) return <Notice>None of these events reaches it.</Notice>;
    if (!showsSteps) return <Outcome story={story} onSteps={() => setShowsSteps(true)} />;
    return (
      <Player
        story={story}
        index={index}
        onIndex={(to) => setPosition(to === story.steps.length - 1 ? Infinity : to)}
      />
    );
  };

  return (
    <section className={brief ? "trial brief" : "trial"} aria-label="Try it">
      <div className="stack">
        <div className="row wrap">
          <h2>{brief ? "Try it on" : "Sample"}</h2>
          <SampleChoice sample={sample} own={typed ?? EMPTY_SAMPLE} stored={stored} onChange={setSample} />
          {mayKeep && (
            <button className="add" onClick={() => setKeeping(true)}>
              Keep as a test
            </button>
          )}
          {wanted.map((input) => (
            <label key={input.name} className="row quiet">
              ${input.name}
              <TypedInput
                field={input}
                value={inputs[input.name]}
                onChange={(value) => setInputs(put(inputs, input.name, value))}
              />
            </label>
          ))}
        </div>
        <SampleForm sample={sample} likely={likely} onChange={type} />
      </div>
      <div className="outcome" aria-busy={isStale}>
        {isStale && (story || run.error) && <Waiting>Trying again…</Waiting>}
        {outcome()}
      </div>
      {isKeeping && <KeepAsTest sample={sample} onClose={() => setKeeping(false)} />}
    </section>
  );
}

const MOST_SHOWN = 50;

function Outcome({ story, onSteps }: { story: Story; onSteps: () => void }) {
  const acted = story.steps.filter((step) => step.responses.length);
  const failures = story.steps.flatMap((step) => step.notes.filter((note) => note.what === "dead letter"));
  return (
    <div className="stack">
      <div className="row">
        <h2 role="status">
          {acted.length
            ? `The rule would respond ${acted.length > 1 ? count(acted.length, "time") : "once"}`
            : "The rule would not respond"}
        </h2>
        <button className="add" onClick={onSteps}>
          Show why
        </button>
      </div>
      {failures.map((note, n) => (
        <Notice key={n} tone="error">
          {note.text}
        </Notice>
      ))}
      {acted.slice(0, MOST_SHOWN).map((step, n) => (
        <div key={n}>
          <time className="quiet">{moment(step.time)}</time>
          {step.responses.slice(0, MOST_SHOWN).map((response, at) => (
            <Made key={at} response={response} />
          ))}
        </div>
      ))}
      {acted.length > MOST_SHOWN && <small>And {count(acted.length - MOST_SHOWN, "more time")}.</small>}
    </div>
  );
}
