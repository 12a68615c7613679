// The official TypeScript SDK does real work through Assize, on each transport and revision.
// Usage: node sdk.mjs PATH_OF_ASSIZE WORKSPACE URL

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [command, cwd, url] = process.argv.slice(2);
const env = /** @type {Record<string, string>} */ (process.env);
const transports = {
  stdio: () => new StdioClientTransport({ command, args: ["mcp"], cwd, env }),
  http: () => new StreamableHTTPClientTransport(new URL(url)),
};

/**
 * @param {Client} client
 * @param {string} verb
 * @param {Record<string, unknown>} given
 */
async function call(client, verb, given) {
  const result = await client.callTool({ name: `arif_${verb}`, arguments: given });
  assert.ok(!result.isError, JSON.stringify(result.content));
  return /** @type {Record<string, string>} */ (result.structuredContent);
}

/**
 * @param {keyof typeof transports} transport
 * @param {"2025-11-25" | "2026-07-28"} revision
 */
async function work(transport, revision) {
  const mode = revision === "2025-11-25" ? "legacy" : { pin: revision };
  const capabilities = { elicitation: { url: {} } };
  const client = new Client({ name: "check", version: "1" }, { capabilities, versionNegotiation: { mode } });
  /** @type {string[]} */
  const opened = [];
  client.setRequestHandler("elicitation/create", ({ params }) => {
    opened.push(params.mode === "url" ? params.url : "");
    return { action: "accept" };
  });
  await client.connect(transports[transport]());
  assert.equal(client.getNegotiatedProtocolVersion(), revision);
  assert.equal((await client.listTools()).tools.length, 9);

  const { session_id, session_token } = await call(client, "init", { intent: "try the kernel" });
  const [session, name] = [{ session_id, session_token }, `${transport}-${revision}`];
  const { seal_verdict_id } = await call(client, "judge", { ...session, candidate: `echo hi > ${name}` });
  const receipt = await call(client, "forge", { ...session, seal_verdict_id, manifest: "@judged" });
  assert.equal(readFileSync(`${cwd}/${name}`, "utf8"), "hi\n");
  const entry = await client.readResource({ uri: `assize://ledger/entries/${receipt.artifact_id}` });
  assert.match(JSON.stringify(entry.contents), /echo hi/);
  const prompt = await client.getPrompt({ name: "change", arguments: { task: name } });
  assert.ok(JSON.stringify(prompt.messages).includes(name));

  writeFileSync(`${cwd}/${name}`, "a person's only copy\n");
  const held = await call(client, "judge", { ...session, candidate: `rm ${name}` });
  assert.equal(held.hold_url, new URL(`/holds/${held.hold_id}`, url).href);
  assert.deepEqual(opened, name === "http-2025-11-25" ? [] : [held.hold_url]);
  await client.close();
  console.log(`TypeScript SDK: ${name} works`);
}

await work("stdio", "2025-11-25");
await work("stdio", "2026-07-28");
await work("http", "2025-11-25");
await work("http", "2026-07-28");
