// Starts `saccade lsp` for SaC documents, and again when its settings change.
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

async function stop() {
  const old = client;
  client = undefined;
  if (old?.isRunning()) await old.stop();
}

async function start() {
  await stop();
  if (!vscode.workspace.isTrusted) return;
  const settings = vscode.workspace.getConfiguration("saccade");
  const server = { command: settings.get("path"), args: ["lsp"] };
  client = new LanguageClient("saccade", "Saccade", server, {
    documentSelector: ["file", "untitled"].map((scheme) => ({ language: "sac", scheme })),
    initializationOptions: { includeFolders: settings.get("includeFolders"), defines: settings.get("defines") },
  });
  try {
    await client.start();
  } catch {
    vscode.window.showErrorMessage(`Cannot start \`${server.command} lsp\`. Install Saccade, or set saccade.path.`);
  }
}

exports.activate = (context) => {
  context.subscriptions.push(
    vscode.workspace.onDidGrantWorkspaceTrust(start),
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("saccade") && start()),
  );
  return start();
};

exports.deactivate = stop;
