// What the server responses. internal/present/web/viewmodel defines the same shapes.

/** The part of the state that a link changes; an empty value clears a key. */
export type Params = Readonly<Record<string, string>>;

export type Kind = "text" | "id" | "count" | "bytes" | "change" | "count-change" | "seconds" | "flag" | "share" | "history";
export type Cell = string | number | boolean | null;

export interface Column {
  name: string;
  title: string;
  kind: Kind;
  help?: string;
  group?: string;
  hue?: string;
  /** Measured even in a row that is estimated. */
  exact?: boolean;
  /** Where a cell leads, together with its row's link. */
  opens?: Params;
}

/** Joins the parts of a row's key. */
export const keySeparator = " ▸ ";

export interface Row {
  name: string;
  key?: string;
  tag?: string;
  hue?: string;
  cells: Cell[];
  children?: Row[];
  open?: boolean;
  estimated?: boolean;
  /** Why figures are missing. */
  why?: string;
  /** The unit of figures that are not bytes. */
  unit?: string;
  link?: Params;
  details?: Section[];
}

export interface Fact {
  label: string;
  kind: Kind;
  value: Cell;
  note?: string;
  sign?: string;
  link?: Params;
}

export interface Section {
  title: string;
  facts: Fact[];
}

export interface Choice {
  value: string;
  label: string;
}

export interface Menu {
  chosen: string;
  choices: Choice[];
}

export interface Note {
  text: string;
  warning?: boolean;
  link?: Params;
}

export interface EmptyState {
  title: string;
  text?: string;
  command?: string;
}

/** What every response for a panel has. */
export interface Panel {
  menus?: Record<string, Menu>;
  notes?: Note[];
  empty?: EmptyState;
}

export interface TreeTable extends Panel {
  heading: string;
  columns: Column[];
  rows: Row[];
  total?: Row;
}

export type History = Record<string, (number | null)[]>;

/** A call tree in depth-first order, the root first. */
export interface Flame extends Panel {
  kind: Kind;
  sampled: boolean;
  functions: string[];
  modules: string[];
  places: string[];
  depth: number[];
  function: number[];
  width: number[];
  value: number[];
  /** Present in a comparison. */
  before?: number[];
  matched?: Fact;
}

export interface Band {
  name: string;
  hue: string;
  /** The band's upper edge at each of the timeline's times. */
  tops: number[];
  /** Its size at each sample. */
  sizes: number[];
}

export interface Marker {
  kind: string;
  time: number;
  duration?: number;
  text: string;
  link?: Params;
}

export interface Timeline {
  measure: string;
  times: number[];
  totals: number[];
  bands: Band[];
  /** The dumps that the bands were read from. */
  samples: number[];
  /** The dumps that get a dot. */
  dots: number[];
  markers: Marker[];
  limit?: number;
}

export interface Outline {
  name: string;
  subject: string;
  facts: Fact[];
  duration: number;
  peak?: { time: number; bytes: number };
  /** The dump that is selected at first; -1 if there is none. */
  opening: number;
  times: number[];
  footprints: (number | null)[];
  /** A letter for each dump: the first of its detail, and of its trigger. */
  details: string;
  triggers: string;
  /** What is wrong with the file itself. */
  damage?: string[];
}

export interface Overview {
  outline: Outline;
  /** The first of two files. */
  before?: Outline;
  tabs: string[];
  firstTab: string;
  hues: string[];
  revision: number;
  live?: { running: boolean; tracking: boolean };
  exported?: { dumps: number[]; ends: number[]; leftOut: string[] };
}

export interface Finding {
  kind: string;
  text: string;
  facts: Fact[];
  link?: Params;
}

export interface Findings {
  findings: Finding[];
  warnings: string[];
  notes?: Note[];
}

export interface Step {
  via: string;
  name: string;
  id: string;
  retained: number;
  skipped?: number;
  suspect?: boolean;
}

export interface Inspection {
  name: string;
  id: string;
  root: string;
  path: Step[];
  sections: Section[];
}

export interface Outcome {
  ok: boolean;
  text: string;
  link?: Params;
}

export interface Responses {
  overview: Overview;
  timeline: Timeline;
  findings: Findings;
  processes: TreeTable;
  breakdown: TreeTable;
  history: History;
  flame: Flame;
  functions: TreeTable;
  mappings: TreeTable;
  frames: TreeTable;
  table: TreeTable;
  heap: TreeTable;
  object: Inspection;
}
