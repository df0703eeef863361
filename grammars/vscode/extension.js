const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const command = workspace.getConfiguration("fuzzylang").get("command");
  const options = { documentSelector: [{ language: "fuzzylang" }] };
  client = new LanguageClient("fuzzylang", "fuzzylang", { command, args: ["lsp"] }, options);
  return client.start();
};

exports.deactivate = () => client?.stop();
