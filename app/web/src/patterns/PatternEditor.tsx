import { Braces, Play, Workflow } from "lucide-react";
import { useEffect, useState } from "react";
import { useDraft } from "../draft";
import { Heading } from "../parts/controls";
import { Managing } from "../parts/Managing";
import { Empty } from "../parts/states";
import { link } from "../route";
import { NewRule } from "../rules/NewRule";
import type { Lights } from "../trial/lights";
import { Trial } from "../trial/Trial";
import type { Declared } from "../types";
import { asText, freeName } from "../values";
import { KINDS, type KindKey, PALETTE } from "./kinds";
import { freshNode, NodeForm } from "./NodeForm";
import { PatternForm } from "./PatternForm";
import { PatternGraph } from "./PatternGraph";
import { eventTypesFor, targetOf } from "./target";
import { whereItIs, YamlEditor } from "./TextEditors";
import { nodesOf, withNode } from "./wiring";

export function PatternEditor({ declared, node }: { declared: Declared; node?: string }) {
  const draft = useDraft();
  const target = targetOf(draft, declared);
  const nodes = nodesOf(target.pattern);
  const [wanted, choose] = useState<string | null>(node ?? null);
  useEffect(() => choose(node ?? null), [node]);
  const chosen = wanted !== null && Object.hasOwn(nodes, wanted) ? wanted : null;
  const [showsYaml, setShowsYaml] = useState(false);
  const [isTrying, setTrying] = useState(false);
  const [isMakingRule, setMakingRule] = useState(false);
  const [lights, setLights] = useState<Lights>();

  const add = (kind: KindKey) => {
    const name = freeName(KINDS[kind].name, Object.keys(nodes));
    const types = eventTypesFor(draft, target.pattern);
    const unused = types.filter((type) => !Object.values(nodes).some((other) => other.event === type));
    const isInput = (type: string) => !draft.outline.declarations.some(({ yaml }) => yaml.includes(`emit: ${type}`));
    const fresh = freshNode(kind, {
      event: [...unused.filter(isInput), ...types],
      object: Object.keys(draft.outline.vocabulary.objects),
      pattern: draft.all("patterns").flatMap((other) => (other.name === declared.name ? [] : other.name)),
    });
    target.change(withNode(target.pattern, name, fresh));
    choose(name);
  };

  return (
    <div className="workbench">
      <Heading
        title={declared.name}
        about={asText(target.pattern.description) || whereItIs(declared)}
        back={[link("editor"), "all patterns"]}
      >
        {!target.isInRule && <Managing subject={declared} page={["editor", "patterns"]} then="editor" />}
        <button aria-pressed={showsYaml} onClick={() => setShowsYaml(!showsYaml)}>
          <Braces size={15} aria-hidden /> YAML
        </button>
        <button aria-pressed={isTrying} onClick={() => setTrying(!isTrying)}>
          <Play size={15} aria-hidden /> Try it
        </button>
        {target.isInRule ? (
          <a className="button" href={link("rules", declared.name)}>
            Its actions
          </a>
        ) : (
          draft.mayEdit() && <button onClick={() => setMakingRule(true)}>Make a rule of it</button>
        )}
      </Heading>
      <div className="bench">
        <div className="canvas">
          {target.mayEdit && (
            <div className="palette" role="toolbar" aria-label="Add a node">
              <span className="quiet">Add</span>
              {PALETTE.map((kind) => {
                const { icon: Icon, title, about } = KINDS[kind];
                return (
                  <button key={kind} className={`plain kind-${kind}`} title={about} onClick={() => add(kind)}>
                    <Icon size={15} aria-hidden /> {title}
                  </button>
                );
              })}
            </div>
          )}
          {Object.keys(nodes).length ? (
            <PatternGraph
              pattern={target.pattern}
              findPattern={target.findPattern}
              findingsAt={target.findingsAt}
              lights={isTrying ? lights : undefined}
              chosen={chosen}
              onChoose={choose}
              onChange={target.mayEdit ? target.change : undefined}
            />
          ) : (
            <Empty icon={Workflow} title="Start with an event">
              Add an <b>Event</b> to wait for, then whatever must follow it, and end in a <b>Signal</b>. To relate
              several events, choose a correlation set on the right.
            </Empty>
          )}
          {isTrying && <Trial subject={declared} pattern={target.pattern} onLights={setLights} />}
        </div>
        <aside aria-label={showsYaml ? "YAML" : "Settings"} className={showsYaml ? "yaml" : ""}>
          {showsYaml ? (
            <YamlEditor declared={declared} />
          ) : chosen === null ? (
            <PatternForm target={target} />
          ) : (
            <>
              <button className="add" onClick={() => choose(null)}>
                ‹ Pattern settings
              </button>
              <NodeForm key={Object.keys(nodes).indexOf(chosen)} target={target} name={chosen} onChoose={choose} />
            </>
          )}
        </aside>
      </div>
      {isMakingRule && <NewRule pattern={declared.name} onClose={() => setMakingRule(false)} />}
    </div>
  );
}
