import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["build/", "data/", "examples/*/dist/"] },
  js.configs.recommended,
  {
    rules: {
      eqeqeq: "error",
      "max-len": ["error", { code: 100, ignoreUrls: true }],
      "no-unused-vars": ["error", { argsIgnorePattern: "^_" }],
      "no-var": "error",
      "prefer-const": "error",
      quotes: ["error", "double", { avoidEscape: true }],
      semi: "error",
    },
  },
  // Outside the console, JavaScript runs in workerd.
  { ignores: ["console/**"], languageOptions: { globals: globals.worker } },
  {
    files: ["console/**", "examples/*/public/**"],
    languageOptions: { globals: globals.browser },
  },
];
