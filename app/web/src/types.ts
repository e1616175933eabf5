// What the API gives. api/openapi.json describes the same.

/** YAML, with every scalar as its text. */
export type Value = string | Value[] | Mapping;
export type Mapping = { [key: string]: Value };

/** `base` is the saved text that it was made from. */
export type Change = (
  | { section: string; name: string; value: Value | null }
  | { section: string; name: string; yaml: string }
  | { file: string; text: string | null }
) & { base?: string };
export interface Rename {
  section: string;
  name: string;
  attribute?: string;
  to: string;
}
export type Edit = Change | Rename | { clash: string; keep: "mine" | "theirs" };

export interface Clash {
  id: string;
  section: string;
  name: string;
  path: string[];
  mine: string | null;
  theirs: string | null;
}

export interface Access {
  role: "viewer" | "editor";
  user: string;
  application: string;
  has_service: boolean;
  /** If not, the console works on the deployed version, and edits are deployed without being saved. */
  saves: boolean;
  edits_sources: boolean;
}

export interface Declared {
  section: string;
  name: string;
  file: string;
  editable: boolean;
  value: Value;
  yaml: string;
  saved: string;
}

export interface TextFile {
  file: string;
  editable: boolean;
  text: string;
  saved: string;
  rules: string[];
}

export interface Field {
  name: string;
  type: string;
  required: boolean;
  choices?: string[];
  fields?: string[];
  default?: Value;
}

export interface ObjectKind {
  section: string;
  key: Field[];
  attributes: Field[];
  operations: Record<string, string | null>;
  history: boolean;
}

export interface Vocabulary {
  types: Record<string, Field[]>;
  parents: Record<string, string>;
  objects: Record<string, ObjectKind>;
  requests: Record<string, Field[]>;
  functions: string[];
}

export interface Finding {
  severity: "error" | "warning";
  message: string;
  hint: string;
  file: string;
  line: number;
  column: number;
  width: number;
  path: string[];
  row: number;
  offset: number;
}

export interface Station {
  id: string;
  kind: "source" | "rules" | "object" | "sink";
  name: string;
  detail: string;
  rules: string[];
  service: string | null;
}

export interface ProcessingMap {
  stations: Station[];
  flows: { source: string; target: string; types: string[] }[];
}

export interface FileDifference {
  file: string;
  hunks: { change: "same" | "added" | "removed"; number: number; text: string | null }[][];
}

export interface Outline {
  name: string;
  revision: string;
  declarations: Declared[];
  texts: TextFile[];
  vocabulary: Vocabulary;
  findings: Finding[];
  map: ProcessingMap | null;
  differences: FileDifference[];
  clashes: Clash[];
  /** If not, a file cannot be read, and there are only the findings. */
  is_readable: boolean;
  has_hidden_sources: boolean;
}

export interface SampleEvent {
  at: string;
  type: string;
  id?: string | null;
  data: Mapping;
}

export interface Sample {
  name: string;
  given: SampleEvent[];
  until: string;
  objects: Mapping;
  params: Mapping;
}

export interface Envelope {
  type: string;
  time: string;
  id: string;
  data: Record<string, unknown>;
}

export interface Note {
  node: string;
  what: string;
  text: string;
  port: string | null;
  due: string | null;
  other: string | null;
  values: Record<string, unknown>;
}

export interface Step {
  time: string;
  kind: string;
  session: string | null;
  version: number | null;
  event: Envelope | null;
  notes: Note[];
  responses: Envelope[];
}

/** What one rule did, step by step. */
export interface Story {
  steps: Step[];
  caveats: string[];
}

export interface Status {
  revision: string;
  service: ServiceStatus | null;
}

export interface ServiceStatus {
  state: "connecting" | "unreachable" | "not started" | "stalled" | "stale" | "running";
  message: string;
  version: number | null;
  is_behind_files: boolean;
  behind: number | null;
  dead_letters: number;
  has_more_dead_letters: boolean;
  sources: Record<string, { rate: number; lag: number; lateness: number; late: number; waits_for: string }>;
  services: Record<string, number>;
  sinks: Record<string, number>;
  troubles: string[];
  held_by: string;
  warming: { version: number; names: string[]; progress: string } | null;
}
