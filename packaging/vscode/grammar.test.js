// Runs the grammar in the tokeniser that VS Code itself uses.
const assert = require("node:assert");
const fs = require("node:fs");
const test = require("node:test");
const oniguruma = require("vscode-oniguruma");
const textmate = require("vscode-textmate");

const CASES = [
  ["use Array: all;", { Array: "entity.name.namespace", all: "keyword.other" }],
  ["x = all(v) ? 1.5e-3f : 0x1Ful; // é", { all: "entity.name.function", "1.5e-3f": "constant.numeric", "// é": "comment" }],
  ["with { (. <= iv <= . step [2]) : 'a'; } : fold(+, 0)", { with: "keyword.control", step: "keyword.control", fold: "support" }],
  ['struct Body b =/* c */ Math::f("\\"");', { Body: "entity.name.type", Math: "entity.name.namespace", '\\"': "constant" }],
];

test("each kind of token gets its scope", async () => {
  await oniguruma.loadWASM(fs.readFileSync(require.resolve("vscode-oniguruma/release/onig.wasm")));
  const registry = new textmate.Registry({ onigLib: oniguruma, loadGrammar: async () => require("./sac.tmLanguage.json") });
  const grammar = await registry.loadGrammar("source.sac");
  for (const [line, expected] of CASES) {
    const tokens = grammar.tokenizeLine(line, textmate.INITIAL).tokens;
    const scopes = new Map(tokens.map((token) => [line.slice(token.startIndex, token.endIndex), token.scopes.at(-1)]));
    for (const [text, scope] of Object.entries(expected)) {
      assert.ok(scopes.get(text)?.startsWith(scope), `${text} in ${line} is ${scopes.get(text)}`);
    }
  }
});
