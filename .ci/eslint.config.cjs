const css = require("@eslint/css").default;
const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  { files: ["**/*.js"], ...js.configs.recommended, languageOptions: { globals: globals.browser } },
  { files: ["**/*.cjs"], ...js.configs.recommended },
  {
    files: ["**/*.css"],
    plugins: { css },
    language: "css/css",
    // What an older browser lacks only looks plainer there.
    rules: { ...css.configs.recommended.rules, "css/use-baseline": "off" },
  },
];
