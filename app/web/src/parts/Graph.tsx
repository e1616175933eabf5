// A canvas that lays itself out. Positions are not stored, because the YAML is the one source.

import dagre from "@dagrejs/dagre";
import {
  Background,
  ControlButton,
  Controls,
  type Edge,
  type Node,
  ReactFlow,
  type ReactFlowProps,
  ReactFlowProvider,
  useReactFlow,
  type XYPosition,
} from "@xyflow/react";
import { WandSparkles } from "lucide-react";
import { useEffect, useMemo, useRef, useState } from "react";

export type Box = Omit<Node, "position"> & { width: number; height: number };

interface Props extends Omit<ReactFlowProps, "nodes" | "edges" | "onSelect"> {
  label: string;
  boxes: Box[];
  edges: Edge[];
  gap?: number;
  onChoose?: (id: string | null) => void;
}

const FIT = { padding: 0.08, maxZoom: 1 };

function layOut(boxes: Box[], edges: Edge[], gap: number): Record<string, XYPosition> {
  // Numbers stand in for names, which dagre would use as keys of plain objects.
  const numbers = new Map(boxes.map((box, n) => [box.id, `n${n}`]));
  const graph = new dagre.graphlib.Graph().setGraph({ rankdir: "LR", ranksep: gap, nodesep: 24, edgesep: 12 });
  for (const { id, width, height } of boxes) graph.setNode(numbers.get(id)!, { width, height });
  for (const { source, target } of edges) graph.setEdge(numbers.get(source)!, numbers.get(target)!, {});
  dagre.layout(graph);
  return Object.fromEntries(
    boxes.map(({ id, width, height }) => {
      const { x, y } = graph.node(numbers.get(id)!);
      return [id, { x: x - width / 2, y: y - height / 2 }];
    }),
  );
}

function Canvas({ label, boxes, edges, gap = 56, onChoose, children, ...rest }: Props) {
  const shape = JSON.stringify([boxes.map((box) => [box.id, box.height]), edges.map((edge) => edge.id)]);
  const laidOut = useMemo(() => layOut(boxes, edges, gap), [shape]);
  const [dragged, setDragged] = useState(new Map<string, XYPosition>());
  const [chosenEdge, setChosenEdge] = useState<string>();
  const [tidied, setTidied] = useState(0);
  const frame = useRef<HTMLDivElement>(null);
  const { fitView } = useReactFlow();

  useEffect(() => {
    const observer = new ResizeObserver(() => requestAnimationFrame(() => fitView(FIT)));
    observer.observe(frame.current!);
    return () => observer.disconnect();
  }, [shape, tidied, fitView]);

  const nodes = boxes.map((box) => ({
    ...box,
    position: dragged.get(box.id) ?? laidOut[box.id],
    measured: { width: box.width, height: box.height },
  }));
  const tidy = () => {
    setDragged(new Map());
    setTidied(tidied + 1);
  };
  return (
    <div ref={frame} className="graph" role="group" aria-label={label}>
      <ReactFlow
        nodes={nodes}
        edges={edges.map((edge) => ({ ...edge, selected: edge.id === chosenEdge }))}
        onNodesChange={(changes) => {
          for (const { id, position } of changes.getByType("position")) {
            if (position) setDragged((before) => new Map(before).set(id, position));
          }
          const choices = changes.getByType("select");
          if (choices.length) onChoose?.(choices.find((choice) => choice.selected)?.id ?? null);
        }}
        onEdgesChange={(changes) => {
          const choices = changes.getByType("select");
          if (choices.length) setChosenEdge(choices.find((choice) => choice.selected)?.id);
        }}
        fitView
        fitViewOptions={FIT}
        minZoom={0.15}
        nodesConnectable={false}
        edgesFocusable={false}
        deleteKeyCode={null}
        multiSelectionKeyCode={null}
        selectionKeyCode={null}
        {...rest}
      >
        <Background gap={20} />
        <Controls showInteractive={false} fitViewOptions={FIT} orientation="horizontal">
          <ControlButton className="tidy" onClick={tidy} title="Lay out again" aria-label="Lay out again">
            <WandSparkles />
          </ControlButton>
        </Controls>
        {children}
      </ReactFlow>
    </div>
  );
}

export function Graph(props: Props) {
  return (
    <ReactFlowProvider>
      <Canvas {...props} />
    </ReactFlowProvider>
  );
}
