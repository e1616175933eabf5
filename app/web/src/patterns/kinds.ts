import {
  Boxes,
  CalendarClock,
  CalendarDays,
  CircleCheck,
  Gauge,
  type LucideIcon,
  Megaphone,
  Merge,
  Split,
  Timer,
  Zap,
} from "lucide-react";
import type { Mapping } from "../types";

export interface Kind {
  title: string;
  icon: LucideIcon;
  about: string;
  /** What a new node is called, and what it starts with. */
  name: string;
  fresh: Mapping;
}

/** By the key that tells a node's kind, in the order in which the compiler looks for them. */
export const KINDS = {
  signal: {
    title: "Signal",
    icon: Megaphone,
    about: "Says that the situation has occurred. Rules act on signals.",
    name: "signal",
    fresh: { signal: {} },
  },
  timer: {
    title: "Timer",
    icon: Timer,
    about: "Fires a while after its start, unless it is stopped in time.",
    name: "timer",
    fresh: { timer: "10m" },
  },
  every: {
    title: "Scheduler",
    icon: CalendarClock,
    about: "Ticks at a fixed interval.",
    name: "tick",
    fresh: { every: "1m" },
  },
  cron: {
    title: "Cron",
    icon: CalendarDays,
    about: "Ticks at the times that a cron expression names.",
    name: "tick",
    fresh: { cron: "0 9 * * mon-fri" },
  },
  pattern: {
    title: "Sub-pattern",
    icon: Boxes,
    about: "Runs another pattern in the same session.",
    name: "part",
    fresh: { pattern: "" },
  },
  object: {
    title: "Object",
    icon: Gauge,
    about: "Tests a measure or an entity, now and at each update.",
    name: "state",
    fresh: { object: "" },
  },
  events: {
    title: "Join",
    icon: Merge,
    about: "Finds combinations of events of the session, in any order.",
    name: "join",
    fresh: { events: {}, within: "10m" },
  },
  cases: {
    title: "Cases",
    icon: Split,
    about: "Waits for an event, and has a port for each case that holds.",
    name: "cases",
    fresh: { event: "", cases: { first: "true" } },
  },
  event: {
    title: "Event",
    icon: Zap,
    about: "Waits for an event, and tests it.",
    name: "event",
    fresh: { event: "" },
  },
  when: {
    title: "Check",
    icon: CircleCheck,
    about: "Tests the events that came before, at once.",
    name: "check",
    fresh: { when: "true" },
  },
} satisfies Record<string, Kind>;

export type KindKey = keyof typeof KINDS;
export const PALETTE: KindKey[] = [
  "event",
  "cases",
  "when",
  "events",
  "object",
  "timer",
  "every",
  "cron",
  "pattern",
  "signal",
];
export const kindOf = (node: Mapping) => (Object.keys(KINDS) as KindKey[]).find((key) => key in node) ?? "event";
