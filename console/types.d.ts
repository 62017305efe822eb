// The documents of docs/api.md, and what the console's modules pass to one another.

type Child = Node | string | number | false | null | undefined | Child[];
/** Any JSON value. A Form decides its shape, so the checker cannot. */
type Json = any;

interface Page<T> {
  items: T[];
  nextCursor: string | null;
}

interface Operation {
  id: string;
  resourceUid: string;
  action: "create" | "update" | "delete";
  generation: number;
  status: string;
  effect: string;
  createdAt: string;
  updatedAt: string;
  error?: Finding;
  inputRequired?: { names: string[]; reason: string };
  space: string;
  principal: string;
  resolvedBy?: string;
}

interface Finding {
  code: string;
  message: string;
}

interface Named {
  uid: string;
  space: string;
  name: string | null;
  form: string;
  generation: number;
  phase: string;
  lastOperation: string;
}

interface Resource extends Named {
  name: string;
  offering?: { id: string; revision: string };
  observedGeneration: number;
  observedAt: string | null;
  spec: Json;
  observed: Json;
  output: Json;
}

interface Summary extends Named {
  formerName?: string;
  drifted: boolean;
  operation?: Operation;
}

interface Graph {
  nodes: Summary[];
  edges: { from: string; to: string }[];
  complete: boolean;
}

interface Descriptor {
  url: string;
  kind: string;
  schema: Json;
  immutable?: string[];
  references?: { path: string; form: string }[];
  privateInputs?: Record<string, { required?: boolean; kept?: boolean; names?: string }>;
  documentation?: string;
}

interface Offering {
  id: string;
  revision: string;
  label: string;
  description: string;
  termsUrl?: string;
}

interface Principal {
  name: string;
  admin: boolean;
  grants: Record<string, string[]>;
}

/** One stretch of time in a plot. */
interface Bucket {
  time: string;
  good: number;
  bad: number;
}

/** A page's address, and a signal that aborts when the user leaves it. */
interface Visit {
  space: string;
  id: string;
  query: URLSearchParams;
  signal: AbortSignal;
}

/** A control that edits one value. `read` gives undefined for a value that is left out. */
interface Field {
  element: HTMLElement;
  read(): Json;
}
