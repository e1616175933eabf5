// The state of a pattern's nodes and ports after some of a story's steps.

import { nodesOf } from "../patterns/wiring";
import type { Mapping, Step } from "../types";

export interface NodeLights {
  /** `now` was activated in the last step, and `active` in an earlier one. */
  ports: Map<string, "now" | "active">;
  state?: "running" | "paused" | "fired" | "silenced" | "at its limit";
  isTouched: boolean;
}

export type Lights = Map<string, NodeLights>;

const STATES: Record<string, NodeLights["state"]> = {
  paused: "paused",
  resumed: "running",
  fired: "fired",
  silenced: "silenced",
  "limit reached": "at its limit",
};

function mergeInto(lights: Lights, other: Lights = new Map()) {
  for (const [name, theirs] of other) {
    const ours = lights.get(name) ?? theirs;
    lights.set(name, { ...ours, state: ours.state ?? theirs.state, ports: new Map([...theirs.ports, ...ours.ports]) });
  }
}

/** For the session of the step at `index`. */
export function lightsAt(steps: Step[], index: number, pattern: Mapping): Lights {
  const nodes = nodesOf(pattern);
  const sessions = new Map<string | null, Lights>();
  // The step that resets a pattern or ends its session still shows how it got there; the next starts dark.
  const wiped = new Map<string | null, "reset" | "ended">();
  let lights: Lights = new Map();
  for (const step of steps.slice(0, index + 1)) {
    const startsOver = wiped.get(step.session) === "reset" || (wiped.has(step.session) && step.kind === "event");
    lights = (!startsOver && sessions.get(step.session)) || new Map();
    if (startsOver) wiped.delete(step.session);
    sessions.set(step.session, lights);
    for (const [name, node] of lights) {
      node.isTouched = false;
      for (const port of node.ports.keys()) node.ports.set(port, "active");
      if (step.session === null && node.state !== "running") lights.delete(name);
    }
    for (const { node: name, what, port, due, other } of step.notes) {
      if (what === "merged") mergeInto(lights, sessions.get(other));
      if (what === "complete" || what === "expired") wiped.set(step.session, "ended");
      if (!Object.hasOwn(nodes, name)) continue;
      if (what === "reset") wiped.set(step.session, "reset");
      const node: NodeLights = lights.get(name) ?? { ports: new Map(), isTouched: true };
      lights.set(name, node);
      node.isTouched = true;
      if (what === "activated") {
        if ("object" in nodes[name]) node.ports.clear();
        if ((node.state === "running" || node.state === "paused") && port !== "cleared") node.state = undefined;
        node.ports.set(port!, "now");
      }
      node.state = what === "started" && due ? "running" : (STATES[what] ?? node.state);
    }
  }
  return lights;
}
