import {
  type Connection,
  type Edge,
  Handle,
  type Node,
  type NodeProps,
  Position,
  useUpdateNodeInternals,
} from "@xyflow/react";
import { CircleAlert } from "lucide-react";
import { useEffect } from "react";
import { errorsIn } from "../parts/Findings";
import { type Box, Graph } from "../parts/Graph";
import type { Lights, NodeLights } from "../trial/lights";
import type { Finding, Mapping } from "../types";
import { asMapping, asText, inOneLine, isMapping, put } from "../values";
import { kindOf, KINDS } from "./kinds";
import * as wiring from "./wiring";

type CardData = {
  node: Mapping;
  inlets: wiring.Inlet[];
  ports: string[];
  findings: Finding[];
  lights?: NodeLights;
};

const WIDTH = 196;
const HEAD = 44;
const ROW = 20;

/** Up to two lines that say what a node looks for. */
function summary(node: Mapping): string[] {
  const key = kindOf(node);
  const main = isMapping(node[key]) ? node[key] : {};
  const lines = {
    signal: [Object.keys(main).join(", ")],
    events: [Object.values(main).join(" + "), asText(node.when)],
    cases: [asText(node.event)],
    timer: [inOneLine(node.timer ?? "").replace(/^=/, ""), asText(node.calendar)],
    every: [`every ${asText(node.every)}`, asText(node.calendar ?? node.zone)],
    cron: [asText(node.cron), asText(node.calendar ?? node.zone)],
    when: [asText(node.when)],
  }[key as string] ?? [inOneLine(node[key] ?? "").replace(/^=/, ""), asText(node.when)];
  return lines.filter(Boolean);
}

function inletLabel(node: Mapping, inlet: wiring.Inlet): string {
  const [word] = Object.keys(asMapping(node[inlet]));
  const within = ["after", "start"].includes(inlet) && kindOf(node) !== "events" && asText(node.within);
  return [inlet, word, within && `≤ ${within}`].filter(Boolean).join(" ");
}

function Card({ id, data: { node, inlets, ports, findings, lights } }: NodeProps<Node<CardData>>) {
  const { icon: Icon, title } = KINDS[kindOf(node)];
  const remeasure = useUpdateNodeInternals();
  const lines = summary(node);
  useEffect(() => remeasure(id), [remeasure, id, ports.join(), inlets.join(), lines.length]);
  const [error] = errorsIn(findings);
  return (
    <div
      className={`node kind-${kindOf(node)}`}
      data-error={!!error}
      data-touched={lights?.isTouched}
      data-state={lights?.state}
    >
      <header>
        <Icon size={16} aria-hidden />
        <div>
          <strong>{id}</strong>
          <small>{title}</small>
        </div>
        {findings.length > 0 && (
          <span className={error ? "error" : "warning"} title={findings.map((finding) => finding.message).join("\n")}>
            <CircleAlert size={16} aria-label={(error ?? findings[0]).message} />
          </span>
        )}
        {lights?.state && <span className="badge state">{lights.state}</span>}
      </header>
      {lines.map((line, n) => (
        <code key={n} title={line}>
          {line}
        </code>
      ))}
      <div className="ports">
        <div>
          {inlets.map((inlet) => (
            <div key={inlet} className="inlet">
              <Handle type="target" id={inlet} position={Position.Left} />
              {inletLabel(node, inlet)}
            </div>
          ))}
        </div>
        <div>
          {ports.map((port) => (
            <div key={port} className="port" data-port={port} data-light={lights?.ports.get(port)}>
              {port}
              <Handle type="source" id={port} position={Position.Right} />
            </div>
          ))}
        </div>
      </div>
    </div>
  );
}

const NODE_TYPES = { card: Card };

interface Props {
  pattern: Mapping;
  findPattern: wiring.FindPattern;
  lights?: Lights;
  findingsAt?: (node: string) => Finding[];
  chosen?: string | null;
  onChoose?: (node: string | null) => void;
  /** Without it, the graph can only be read. */
  onChange?: (pattern: Mapping) => void;
}

export function PatternGraph({ pattern, findPattern, lights, findingsAt, chosen, onChoose, onChange }: Props) {
  const nodes = wiring.nodesOf(pattern);
  const wires = wiring.wiresOf(pattern, findPattern);
  const boxes = Object.entries(nodes).map(([id, node]): Box => {
    const ports = wiring.portsOf(node, findPattern);
    // `unless` means nothing without a precondition.
    const isUseful = (inlet: wiring.Inlet) => inlet !== "unless" || node.after || node.start;
    // Few timers pause, so these two show once the form has set either.
    const isHidden = (inlet: wiring.Inlet) => ["pause", "resume"].includes(inlet) && !node.pause && !node.resume;
    const isOpen = (inlet: wiring.Inlet) => onChange && isUseful(inlet) && !isHidden(inlet);
    const inlets = wiring.inletsOf(node).filter((inlet) => node[inlet] || isOpen(inlet));
    const data: CardData = { node, inlets, ports, findings: findingsAt?.(id) ?? [], lights: lights?.get(id) };
    const height = HEAD + ROW * (summary(node).length + Math.max(ports.length, inlets.length)) + 14;
    const ariaLabel = `${KINDS[kindOf(node)].title} ${id}`;
    return { id, type: "card", width: WIDTH, height, data, ariaLabel, selected: id === chosen };
  });
  const idOf = (wire: wiring.Wire) => JSON.stringify([wire.written, wire.to, wire.inlet]);
  const edges = wires.map((wire): Edge => ({
    id: idOf(wire),
    source: wire.from,
    sourceHandle: wire.port,
    target: wire.to,
    targetHandle: wire.inlet,
    className: `${wire.inlet} ${lights?.get(wire.from)?.ports.get(wire.port) ?? ""}`,
    ariaLabel: `${wire.to} ${wire.inlet} ${wire.written}`,
  }));

  const connect = ({ source, sourceHandle, target, targetHandle }: Connection) => {
    const inlet = targetHandle as wiring.Inlet;
    const wired = wiring.withPort(nodes[target][inlet], inlet, wiring.writePort(source, sourceHandle!));
    onChange?.(wiring.withNode(pattern, target, put(nodes[target], inlet, wired)));
  };
  const remove = (gone: { nodes: Box[]; edges: Edge[] }) => {
    let changed = pattern;
    for (const wire of wires.filter((wire) => gone.edges.some((edge) => edge.id === idOf(wire)))) {
      const node = wiring.nodesOf(changed)[wire.to];
      const left = wiring.mapPorts(node[wire.inlet], (written) => (written === wire.written ? undefined : written));
      changed = wiring.withNode(changed, wire.to, put(node, wire.inlet, left));
    }
    onChange?.(gone.nodes.reduce((left, node) => wiring.withoutNode(left, node.id), changed));
  };

  return (
    <Graph
      label="The pattern's graph"
      boxes={boxes}
      edges={edges}
      nodeTypes={NODE_TYPES}
      onChoose={onChoose}
      nodesConnectable={!!onChange}
      edgesFocusable={!!onChange}
      connectionRadius={28}
      isValidConnection={({ source, target, targetHandle }) =>
        targetHandle === "unless" || !wiring.makesCycle(source, target, wires)
      }
      onConnect={connect}
      onRemove={onChange && remove}
    />
  );
}
