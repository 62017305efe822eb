// The Host generates this module: the default export of each events/NAME.js, as NAME.
export {};
