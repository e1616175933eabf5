import { type PointerEvent, useCallback, useState } from "react";
import { clock, compact, moment } from "../format";

export interface Point {
  time: string;
  /** Null where the instance was deleted. */
  value: number | null;
}

const [HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [240, 52, 16, 12, 28];

/** Round values that enclose a range. */
function ticksFor(least: number, most: number): number[] {
  const rough = (most - least || Math.abs(most) || 1) / 4;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((factor) => factor * unit >= rough)!;
  const first = Math.floor(least / step);
  const steps = Math.max(Math.ceil(most / step) - first, 1);
  return Array.from({ length: steps + 1 }, (_, n) => +((first + n) * step).toPrecision(12));
}

/** The plot is drawn at the width that it has, since scaling it would scale its labels too. */
function useWidth() {
  const [width, setWidth] = useState(720);
  const measure = useCallback((element: HTMLElement) => {
    const observer = new ResizeObserver(() => setWidth(element.clientWidth));
    observer.observe(element);
    return () => observer.disconnect();
  }, []);
  return [width, measure] as const;
}

/** Drawn as steps, because a value holds until its next update. */
export function Plot({ label, points }: { label: string; points: Point[] }) {
  const [pointed, setPointed] = useState<number>();
  const [width, measure] = useWidth();
  const values = points.flatMap(({ value }) => value ?? []);
  if (!values.length) return null;
  const ticks = ticksFor(Math.min(...values), Math.max(...values));
  const [first, last] = [points[0].time, points.at(-1)!.time];
  const span = Date.parse(last) - Date.parse(first);
  const x = (time: string) =>
    LEFT + (span ? (Date.parse(time) - Date.parse(first)) / span : 0.5) * (width - LEFT - RIGHT);
  const y = (value: number) =>
    HEIGHT - BOTTOM - ((value - ticks[0]) / (ticks.at(-1)! - ticks[0])) * (HEIGHT - TOP - BOTTOM);
  const line = points.map(({ time, value }, n) => {
    const isHeld = (points[n - 1]?.value ?? null) !== null;
    return (isHeld ? `H${x(time)}` : "") + (value === null ? "" : isHeld ? `V${y(value)}` : `M${x(time)} ${y(value)}`);
  });
  const point = (event: PointerEvent<SVGSVGElement>) => {
    const frame = event.currentTarget.getBoundingClientRect();
    const away = points.map(({ time }) => Math.abs(x(time) - (event.clientX - frame.left)));
    setPointed(away.lastIndexOf(Math.min(...away)));
  };
  const shown = points[pointed ?? -1] ?? points.at(-1)!;
  const tickText = (tick: number) => (new Set(ticks.map(compact)).size === ticks.length ? compact(tick) : String(tick));
  return (
    <figure className="plot" ref={measure}>
      <figcaption>
        <b>{label}</b> {shown.value ?? "deleted"} <time className="quiet">at {moment(shown.time)}</time>
      </figcaption>
      <svg
        viewBox={`0 0 ${width} ${HEIGHT}`}
        role="img"
        aria-label={`${label} over time`}
        onPointerMove={point}
        onPointerLeave={() => setPointed(undefined)}
      >
        {ticks.map((tick) => (
          <g key={tick}>
            <line x1={LEFT} x2={width - RIGHT} y1={y(tick)} y2={y(tick)} />
            <text x={LEFT - 8} y={y(tick) + 4} textAnchor="end">
              {tickText(tick)}
            </text>
          </g>
        ))}
        <text x={LEFT} y={HEIGHT - 6}>
          {moment(first)}
        </text>
        <text x={width - RIGHT} y={HEIGHT - 6} textAnchor="end">
          {first.slice(0, 10) === last.slice(0, 10) ? clock(last) : moment(last)}
        </text>
        <path d={line.join("")} />
        {points.map(
          (each, n) =>
            each.value !== null &&
            (points.length < 80 || each === shown) && (
              <circle key={n} cx={x(each.time)} cy={y(each.value)} r={each === shown ? 4.5 : 2.5} />
            ),
        )}
      </svg>
    </figure>
  );
}
