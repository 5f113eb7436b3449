// Code generated from internal/present/web/viewmodel by `make generate`. DO NOT EDIT.

export const keySeparator = " ▸ ";
export const wholeFileTables = ["events", "dumps", "timeline", "lifetimes"];

export type Cell = string | number | boolean | null;

export interface Responses {
  breakdown: TreeTable;
  findings: Findings;
  flame: Flame;
  frames: TreeTable;
  functions: TreeTable;
  heap: TreeTable;
  history: History;
  mappings: TreeTable;
  object: Inspection;
  overview: Overview;
  processes: TreeTable;
  table: TreeTable;
  timeline: Timeline;
}

/** Band is one layer of the stack. */
export interface Band {
  name: string;
  hue: string;
  /** Tops has its upper edge at each time, and Sizes its size in each sample. */
  tops: number[];
  sizes: number[];
}

/** Choice is an entry of a Menu. */
export interface Choice {
  value: string;
  label: string;
}

/** Column describes the cells at one place in every Row. */
export interface Column {
  name: string;
  title: string;
  kind: Kind;
  /** Help says where the values come from. */
  help?: string;
  group?: string;
  hue?: string;
  /** Exact is set if the values are measured, even in a row that is estimated. */
  exact?: boolean;
  /** Opens is added to a row's Link to make the link of its cell in this column. */
  opens?: Params;
}

/** EmptyState says why a panel is empty, and which command would fill it. */
export interface EmptyState {
  title: string;
  text?: string;
  command?: string;
}

/** Exported says which selections a page without a server can show. */
export interface Exported {
  dumps: number[];
  /** Ends are the dumps between which a range can lie. */
  ends: number[];
  leftOut: string[];
}

/** Fact is a value with a label. */
export interface Fact {
  label: string;
  kind: Kind;
  value: Cell;
  note?: string;
  /** Sign is "~" for an estimate and "≥" for a lower bound. */
  sign?: string;
  link?: Params;
}

/** Finding is one finding as a sentence, with a link to its evidence. */
export interface Finding {
  kind: string;
  text: string;
  facts: Fact[];
  link?: Params;
}

/** Findings holds the findings and warnings of a whole file. */
export interface Findings {
  findings: Finding[];
  warnings: string[];
  notes: Note[];
}

/** Flame is a flame graph: the boxes of a call tree in depth-first order, the root first. */
export interface Flame extends Panel {
  kind: Kind;
  sampled: boolean;
  /** These have an element for each function. */
  functions: string[];
  modules: string[];
  places: string[];
  /** These have one for each box. In a comparison Width sums the changes of its stacks, up or down. */
  depth: number[];
  function: number[];
  width: number[];
  value: number[];
  before?: number[];
  /** Matched is the sum of the stacks that contain a function which the search matches. */
  matched?: Fact;
}

/** History has the size of each of the largest paths over time, with nil where none of the processes ran. */
export type History = Readonly<Record<string, (number | null)[]>>;

/** Inspection says what one object is, and why it is alive. */
export interface Inspection {
  name: string;
  id: string;
  root: string;
  path: Step[];
  sections: Section[];
}

/** Kind says how a value is formatted. */
export type Kind = "text" | "id" | "count" | "bytes" | "change" | "count-change" | "seconds" | "flag" | "share" | "history";

/** Live is the state of a recording that was opened while it ran. */
export interface Live {
  running: boolean;
  tracking: boolean;
}

/** Marker is an event under the timeline. It may stand for several that lie close together. */
export interface Marker {
  kind: string;
  time: number;
  duration?: number;
  text: string;
  link?: Params;
}

/** Menu offers the values of one parameter. */
export interface Menu {
  chosen: string;
  choices: Choice[];
}

/** Note is a sentence under a panel. */
export interface Note {
  text: string;
  warning?: boolean;
  link?: Params;
}

/** Outcome is the result of a button of a live recording. */
export interface Outcome {
  ok: boolean;
  text: string;
  link?: Params;
}

/** Outline describes one file: its name, its headline facts, and the time and size of each dump. */
export interface Outline {
  name: string;
  subject: string;
  facts: Fact[];
  duration: number;
  peak?: Point;
  /** Opening is the dump that is selected at first, or -1 if there is none. */
  opening: number;
  /** These have an element for each dump. Details and Triggers have a letter for each. */
  times: number[];
  footprints: (number | null)[];
  details: string;
  triggers: string;
  /** Damage lists what is wrong with the file itself. */
  damage?: string[];
}

/** Overview is the first response that the page needs: the header and the tabs. Only one dump is loaded for it. */
export interface Overview {
  outline: Outline;
  before?: Outline;
  tabs: string[];
  firstTab: string;
  revision: number;
  live?: Live;
  palette: Palette;
  exported?: Exported;
}

/** Palette says which colour each category gets. A colour is an index into the nine of web/src/style/theme.css. */
export interface Palette {
  /** Categories has the colours of the declared heaps, and of the kernel's categories. */
  categories: Readonly<Record<string, number>>;
  /** Spare lists the colours that other categories get, in turn. */
  spare: number[];
  /** First lists the hues of the default dump, largest first, so that they get the first turns. */
  first: string[];
}

/** Panel holds what the response for every tab has besides its data: menus, notes and an empty state. */
export interface Panel {
  /** Menus are keyed by the parameter that they set. */
  menus?: Readonly<Record<string, Menu>>;
  notes?: Note[];
  empty?: EmptyState;
}

/** Params are the parameters of a request, or the part of the page's state that a link changes. In a link, an empty value clears a key. */
export type Params = Readonly<Record<string, string>>;

/** Point is a place on the timeline. */
export interface Point {
  time: number;
  bytes: number;
}

/** Row is a row of a TreeTable. A nil cell is unknown. */
export interface Row {
  name: string;
  /** Key is needed where the names from the root down, joined by "/", are not unique. */
  key?: string;
  tag?: string;
  hue?: string;
  cells: Cell[];
  children?: Row[];
  open?: boolean;
  estimated?: boolean;
  /** Why is the reason for unknown cells. */
  why?: string;
  /** Unit is set for values that are not bytes. */
  unit?: string;
  link?: Params;
  details?: Section[];
}

/** Section is a group of facts about a row. */
export interface Section {
  title: string;
  facts: Fact[];
}

/** Step is an object on the path from a root. */
export interface Step {
  via: string;
  name: string;
  id: string;
  retained: number;
  skipped?: number;
  /** Suspect marks the first reference on the path that retains little more than the object itself. */
  suspect?: boolean;
}

/** Timeline is the footprint over a range of time, and the stacked bands that divide it. */
export interface Timeline {
  measure: string;
  times: number[];
  totals: number[];
  bands: Band[];
  /** Samples are the dumps that the bands were read from, and Dots those that are drawn. */
  samples: number[];
  dots: number[];
  markers: Marker[];
  limit?: number;
}

/** TreeTable is a table whose rows form a tree. */
export interface TreeTable extends Panel {
  heading: string;
  columns: Column[];
  rows: Row[];
  total?: Row;
}
