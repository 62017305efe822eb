// The parts of the bindings that the examples use. docs/forms/ has all of each.

interface KVNamespace {
  get(key: string): Promise<ArrayBuffer | null>;
  put(key: string, value: string | ArrayBuffer): Promise<void>;
}

type SqlValue = null | number | string;
type SqlResult = { rows: Record<string, SqlValue>[]; rowsWritten: number };

interface SQLiteDatabase {
  query(sql: string, params?: SqlValue[]): Promise<SqlResult>;
  execute(sql: string, params?: SqlValue[]): Promise<SqlResult>;
}

interface ObjectBucket {
  get(key: string): Promise<{ body: ReadableStream; contentType?: string } | null>;
  put(key: string, body: ArrayBuffer, options?: { contentType?: string }): Promise<unknown>;
  delete(key: string): Promise<void>;
}

interface Queue {
  send(body: string | ArrayBuffer, options?: { delaySeconds?: number }): Promise<string>;
}

type QueueMessage = { id: string; body: Uint8Array; attempts: number };

interface QueueBatch {
  messages: readonly QueueMessage[];
  retry(id: string, delaySeconds?: number): Promise<void>;
}

interface Workflow {
  create(input: { id?: string; params?: object }): Promise<unknown>;
  get(id: string): Promise<{ sendEvent(event: { type: string }): Promise<void> }>;
}

interface WorkflowStep {
  do<T>(name: string, effect: () => Promise<T>, retryPolicy?: object): Promise<T>;
  waitForEvent(name: string, options: { type: string; timeoutSeconds: number }): Promise<unknown>;
}

interface ActorNamespace {
  idFromName(name: string): string;
  get(id: string): { fetch(request: Request): Promise<Response> };
}

interface ActorSocket {
  send(data: string | Uint8Array): Promise<void>;
  close(code?: number, reason?: string): Promise<void>;
  getAttachment(): Promise<Uint8Array | null>;
}

interface ActorContext {
  storage: SQLiteDatabase & {
    transaction(list: { sql: string; params?: SqlValue[] }[]): Promise<{ results: SqlResult[] }>;
  };
  alarm: { set(atMillis: number): Promise<void> };
  sockets: {
    accept(request: Request, options?: { attachment?: Uint8Array }):
      Promise<{ response: Response; socket: ActorSocket }>;
    list(): Promise<ActorSocket[]>;
  };
}
