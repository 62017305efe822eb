// The parts of workerd's internal modules that the runtime uses.

declare module "node-internal:async_hooks" {
  const hooks: {
    AsyncLocalStorage: new () => {
      run<A, R>(store: unknown, callback: (argument: A) => R, argument: A): R;
      getStore(): unknown;
    };
  };
  export default hooks;
}

declare module "node-internal:util" {
  const util: { isProxy(value: unknown): boolean };
  export default util;
}

declare module "node-internal:crypto" {
  const crypto: {
    HashHandle: new (algorithm: string, bytes: number) => {
      update(bytes: Uint8Array): void;
      digest(): Uint8Array;
    };
  };
  export default crypto;
}
