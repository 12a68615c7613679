// Passes a host's events to Assize's hook. It decides nothing, and refuses a call that gets no answer.

import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";

/**
 * @typedef {{ deny?: string, tell?: string, result?: string }} Reply
 * @typedef {{ command: string, timeout: number }} Handler
 * @typedef {{ command: string, args: string[], env?: Record<string, string>, timeout: number }} Server
 * @typedef {{ hooks: Record<string, Handler[]>, mcpServers?: { assize?: Server } }} Settings
 * @typedef {{ session_id: string, cwd: string, [field: string]: unknown }} HookEvent
 */

/** The folder with the host's settings. `assize install` fills it in. */
const FOLDER = "";

/** @returns {Settings} */
function readSettings() {
  try {
    return JSON.parse(readFileSync(`${FOLDER}/assize-hooks.json`, "utf8"));
  } catch {
    // A host goes on without a plugin that fails to load, so each call fails instead.
    return { hooks: {} };
  }
}

const settings = readSettings();
const server = settings.mcpServers?.assize;

/**
 * @param {string} name
 * @param {HookEvent} event
 * @param {Record<string, string>} variables
 * @returns {Promise<Reply>}
 */
function runHook(name, event, variables) {
  return new Promise((resolve, reject) => {
    const handler = settings.hooks[name]?.[0];
    if (!handler) throw new Error(`${FOLDER}/assize-hooks.json has no hook for ${name}`);
    const input = JSON.stringify({ hook_event_name: name, ...event });
    const env = { ...process.env, ...variables };
    const child = spawn("/bin/sh", ["-c", handler.command], { cwd: event.cwd, env });
    const timer = setTimeout(() => {
      child.kill("SIGKILL");
      reject(new Error("it ran out of time"));
    }, handler.timeout * 1000);
    let [output, errors] = ["", ""];
    child.stdout.setEncoding("utf8").on("data", (text) => (output += text));
    child.stderr.setEncoding("utf8").on("data", (text) => (errors += text));
    // If it ends before it has read all, its status says why.
    child.stdin.on("error", () => {}).end(input);
    child.on("error", reject).on("close", (status) => {
      clearTimeout(timer);
      try {
        if (status !== 0) throw new Error(errors.trim() || "it crashed");
        resolve(output ? JSON.parse(output) : {});
      } catch (error) {
        reject(error);
      }
    });
  });
}

/**
 * Never throws: a failure is a refusal before a call, and a warning at any other time.
 * @param {string} name
 * @param {HookEvent} event
 * @param {Record<string, string>} [variables]
 * @returns {Promise<Reply>}
 */
async function send(name, event, variables = {}) {
  try {
    return await runHook(name, event, variables);
  } catch (error) {
    const cause = error instanceof Error ? error.message : String(error);
    const next = "Ask the user to run `assize doctor`.";
    return name === "PreToolUse"
      ? { deny: `Assize gave no verdict, so this call is blocked: ${cause}\n${next}` }
      : { tell: `Assize could not record this: ${cause}\n${next}` };
  }
}

/** @typedef {{ type: string, text?: string }} Part */

/** @param {Part[]} parts */
function textOf(parts) {
  return parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
}

/**
 * A result's parts, with the text that the hook has masked and what it has to tell.
 * @template {Part} P
 * @param {P[]} parts
 * @param {Reply} reply
 * @returns {(P | { type: "text", text: string })[]}
 */
function revised(parts, { result, tell }) {
  const kept = result === undefined ? parts : parts.filter((part) => part.type !== "text");
  const added = [result, tell].filter((text) => text !== undefined);
  return [...kept, ...added.map((text) => ({ type: /** @type {const} */ ("text"), text }))];
}

export { FOLDER, revised, send, server, textOf };
