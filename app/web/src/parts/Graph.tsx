// A canvas that lays itself out. Positions are not stored, because the YAML is the one source.

import dagre from "@dagrejs/dagre";
import {
  Background,
  BaseEdge,
  ControlButton,
  Controls,
  type Edge,
  type EdgeProps,
  type Node,
  ReactFlow,
  type ReactFlowProps,
  ReactFlowProvider,
  useReactFlow,
  type XYPosition,
} from "@xyflow/react";
import { WandSparkles } from "lucide-react";
import { type KeyboardEvent, useEffect, useMemo, useRef, useState } from "react";

export type Box = Omit<Node, "position"> & { width: number; height: number };

interface Props extends Omit<ReactFlowProps, "nodes" | "edges" | "onSelect"> {
  label: string;
  boxes: Box[];
  edges: Edge[];
  gap?: number;
  onChoose?: (id: string | null) => void;
  /** For Delete and Backspace, while the focus is on the canvas. */
  onRemove?: (gone: { nodes: Box[]; edges: Edge[] }) => void;
}

const FIT = { padding: 28, maxZoom: 1 };

function layOut(boxes: Box[], edges: Edge[], gap: number) {
  // Numbers stand in for names, which dagre would use as keys of plain objects.
  const numbers = new Map(boxes.map((box, n) => [box.id, `n${n}`]));
  const graph = new dagre.graphlib.Graph().setGraph({ rankdir: "LR", ranksep: gap, nodesep: 24, edgesep: 16 });
  const ends = ({ source, target }: Edge) => [numbers.get(source)!, numbers.get(target)!] as const;
  for (const { id, width, height } of boxes) graph.setNode(numbers.get(id)!, { width, height });
  for (const edge of edges) graph.setEdge(...ends(edge), {});
  dagre.layout(graph);
  const positions = new Map(
    boxes.map(({ id, width, height }) => {
      const { x, y } = graph.node(numbers.get(id)!);
      return [id, { x: x - width / 2, y: y - height / 2 }];
    }),
  );
  // Every other point of a long edge lies in a column of nodes, in a gap that was left for it.
  const passages = (edge: Edge): XYPosition[] =>
    graph
      .edge(...ends(edge))
      .points.slice(1, -1)
      .filter((_: XYPosition, n: number) => n % 2);
  return { positions, passages: new Map(edges.map((edge) => [edge.id, passages(edge)])) };
}

type Route = { via: XYPosition[]; column: number; title?: string };

/** Goes around the nodes between its ends. */
function RoutedEdge({ sourceX, sourceY, targetX, targetY, data, label, markerEnd }: EdgeProps<Edge<Route>>) {
  const { via, column, title } = data!;
  const half = (Math.sign(targetX - sourceX) * column) / 2;
  let at = { x: sourceX, y: sourceY };
  const curveTo = (x: number, y: number) => {
    const pull = x > at.x ? (x - at.x) / 2 : 60;
    return `C${at.x + pull} ${at.y} ${x - pull} ${y} ${x} ${y}`;
  };
  let path = `M${at.x} ${at.y}`;
  for (const { x, y } of half > 0 ? via : []) {
    path += `${curveTo(x - half, y)}H${x + half}`;
    at = { x: x + half, y };
  }
  const middle = (half > 0 && via[0]) || { x: (sourceX + targetX) / 2, y: (sourceY + targetY) / 2 };
  return (
    <g>
      <title>{title}</title>
      <BaseEdge
        path={path + curveTo(targetX, targetY)}
        label={label}
        labelX={middle.x}
        labelY={middle.y}
        markerEnd={markerEnd}
      />
    </g>
  );
}

const EDGE_TYPES = { routed: RoutedEdge };

function Canvas({ label, boxes, edges, gap = 56, onChoose, onRemove, children, ...rest }: Props) {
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
    position: dragged.get(box.id) ?? laidOut.positions.get(box.id)!,
    measured: { width: box.width, height: box.height },
  }));
  const routed = edges.map((edge): Edge<Route> => {
    const via = dragged.has(edge.source) || dragged.has(edge.target) ? [] : laidOut.passages.get(edge.id)!;
    return {
      ...edge,
      type: "routed",
      selected: edge.id === chosenEdge,
      data: { via, column: boxes[0].width, title: edge.ariaLabel },
    };
  });
  const tidy = () => {
    setDragged(new Map());
    setTidied(tidied + 1);
  };
  const onKeyDown = ({ key }: KeyboardEvent) => {
    const gone = { nodes: boxes.filter((box) => box.selected), edges: routed.filter((edge) => edge.selected) };
    if (["Delete", "Backspace"].includes(key) && gone.nodes.length + gone.edges.length) onRemove?.(gone);
  };
  return (
    <div ref={frame} className="graph" role="group" aria-label={label} tabIndex={-1} onKeyDown={onKeyDown}>
      <ReactFlow
        nodes={nodes}
        edges={routed}
        edgeTypes={EDGE_TYPES}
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
