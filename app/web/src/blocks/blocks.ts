import type { ComponentType } from "react";
import type { Value } from "../types";
import { CalendarForm } from "./CalendarForm";
import type { Form } from "./form";
import { CorrelationForm, EntityForm, EventForm, MeasureForm, ParameterForm } from "./forms";
import { SourceForm } from "./SourceForm";

export interface Block {
  title: string;
  noun: string;
  about: string;
  /** What a new one starts as. */
  fresh: (name: string) => Value;
  form?: ComponentType<{ form: Form }>;
}

/** By section. */
export const BLOCKS: Record<string, Block> = {
  events: {
    title: "Event types",
    noun: "event type",
    about: "Something that happens, such as an order, with the attributes that describe it.",
    fresh: () => ({ fields: {} }),
    form: EventForm,
  },
  sources: {
    title: "Sources",
    noun: "source",
    about: "A topic whose records become events. Once there is a source, only the declared ones are read.",
    fresh: (name) => ({ topic: name, format: "json" }),
    form: SourceForm,
  },
  correlations: {
    title: "Correlation sets",
    noun: "correlation set",
    about: "Which events belong together, such as those of one order.",
    fresh: () => ({}),
    form: CorrelationForm,
  },
  measures: {
    title: "Measures",
    noun: "measure",
    about: "A number that rules update and read, such as what each customer has spent.",
    fresh: () => ({ key: {}, history: "true" }),
    form: MeasureForm,
  },
  entities: {
    title: "Entities",
    noun: "entity",
    about: "A record that rules update and read, such as the state of each machine.",
    fresh: () => ({ key: {}, attributes: { level: { type: "long", initial: "0" } } }),
    form: EntityForm,
  },
  calendars: {
    title: "Calendars",
    noun: "calendar",
    about: "When people work. A timer with a calendar counts only that time.",
    fresh: () => ({ zone: Intl.DateTimeFormat().resolvedOptions().timeZone, hours: { "mon-fri": "09:00-17:00" } }),
    form: CalendarForm,
  },
  params: {
    title: "Parameters",
    noun: "parameter",
    about: "A value that several rules share, such as a limit.",
    fresh: () => ({ type: "double", default: "0" }),
    form: ParameterForm,
  },
  actions: {
    title: "Actions",
    noun: "action",
    about: "Steps that several rules can run.",
    fresh: () => ({ description: "Tell {receiver}", inputs: { receiver: "string" }, steps: [] }),
  },
};
