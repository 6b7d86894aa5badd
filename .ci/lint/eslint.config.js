import css from "@eslint/css";
import js from "@eslint/js";
import globals from "globals";

export default [
  { files: ["**/*.js"], ...js.configs.recommended, languageOptions: { globals: globals.browser } },
  {
    files: ["**/*.css"],
    plugins: { css },
    language: "css/css",
    // What an older browser lacks only looks plainer there.
    rules: { ...css.configs.recommended.rules, "css/use-baseline": "off" },
  },
];
