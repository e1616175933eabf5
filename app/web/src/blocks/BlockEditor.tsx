import { useDraft } from "../draft";
import { Heading } from "../parts/controls";
import { Managing } from "../parts/Managing";
import { whereItIs, YamlEditor } from "../patterns/TextEditors";
import { link } from "../route";
import type { Declared } from "../types";
import { BLOCKS } from "./blocks";
import { useForm } from "./form";

/** A declaration's form, if its kind has one, beside its YAML. */
export function BlockEditor({ declared }: { declared: Declared }) {
  const draft = useDraft();
  const form = useForm(declared);
  const { form: Fields, about } = BLOCKS[declared.section] ?? {};
  const isTest = declared.section === "tests";
  const isBroken = draft.unreadable.some(({ section, name }) => section === declared.section && name === declared.name);
  return (
    <div className="workbench">
      <Heading
        title={declared.name}
        about={whereItIs(declared)}
        back={isTest ? [link("tests"), "all tests"] : [link("editor"), "the pattern editor"]}
      >
        <Managing subject={declared} page={["editor", declared.section]} then={isTest ? "tests" : "editor"} />
      </Heading>
      {Fields ? (
        <div className="bench">
          <fieldset className="stack block-form" disabled={!draft.mayEdit(declared) || isBroken}>
            <p className="quiet">{about}</p>
            <Fields form={form} />
          </fieldset>
          <aside className="yaml" aria-label="YAML">
            <YamlEditor declared={declared} />
          </aside>
        </div>
      ) : (
        <YamlEditor declared={declared} />
      )}
    </div>
  );
}
