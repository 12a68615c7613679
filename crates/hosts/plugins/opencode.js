import { existsSync } from "node:fs";
import { basename } from "node:path";
import { FOLDER, revised, send, server, textOf } from "./bridge.js";

/**
 * What is used of OpenCode's own types.
 * @typedef {{ permission?: string | Record<string, unknown> }} Agent
 * @typedef {Agent & { shell?: string, mcp?: object, agent?: Record<string, Agent> }} Config
 * @typedef {{ tool: string, sessionID: string, callID: string }} Call
 * @typedef {import("./bridge.js").Part} TextPart
 * @typedef {{ output?: string, content?: TextPart[], metadata?: { exit?: unknown } }} Result
 * @typedef {Call & { state?: { status: string, error?: string } }} ToolPart
 * @typedef {{ sessionID?: string, part?: ToolPart, info?: { id: string, parentID?: string } }} Properties
 */

/** The shell in which OpenCode runs an agent's command, given the one that the user prefers. */
function commandShell(/** @type {string | undefined} */ preferred) {
  const fallback = process.platform === "darwin" ? "/bin/zsh" : "bash";
  return preferred && !["fish", "nu"].includes(basename(preferred)) ? preferred : fallback;
}

/**
 * OpenCode runs an MCP tool unasked, so ours would be a way round the user's rules for its own tools.
 * @param {Agent} agent
 * @param {Config} config
 */
function limitForge({ permission: rules }, config) {
  if (typeof rules !== "object") return;
  const general = typeof config.permission === "object" ? config.permission : { "*": config.permission };
  const all = { ...general, ...rules };
  const limits = [all.bash, all.edit].filter((rule) => rule !== undefined && rule !== "allow");
  const isOpen = (all["*"] ?? "allow") === "allow" && !Object.keys(all).some((it) => it.startsWith("assize"));
  if (isOpen && limits.length > 0) rules.assize_arif_forge = limits.includes("deny") ? "deny" : "ask";
}

/** @param {{ directory: string }} project */
export async function Assize({ directory }) {
  /** @type {Config} */
  let config = {};
  let preferred = process.env.SHELL;
  /** Each subagent's parent. Its work counts as that of the session which the user started. */
  const parents = /** @type {Map<string, string>} */ (new Map());
  /** The calls that may run and have not ended. */
  const open = /** @type {Map<string, import("./bridge.js").HookEvent>} */ (new Map());
  /** OpenCode does not wait for the handlers of its events, so whatever comes next does. */
  let reported = Promise.resolve({});

  /** @type {(session: string) => string} */
  const root = (session) => {
    const parent = parents.get(session);
    return parent === undefined ? session : root(parent);
  };
  const place = (/** @type {string} */ session) => ({ session_id: root(session), cwd: directory });
  const key = (/** @type {Call} */ call) => `${call.sessionID}/${call.callID}`;

  /** @type {typeof send} */
  const ask = async (name, event) => {
    await reported;
    return send(name, event, { SHELL: commandShell(preferred) });
  };

  /** An MCP tool's name does not show where its server's name ends. */
  const mcpTool = (/** @type {string} */ tool) => {
    const names = Object.keys(config.mcp ?? {}).map((name) => name.replace(/[^\w-]/g, "_"));
    const [name] = names.filter((it) => tool.startsWith(`${it}_`)).toSorted().toReversed();
    return name && { server_name: name, tool_name: tool.slice(name.length + 1) };
  };

  return {
    async config(/** @type {Config} */ given) {
      config = given;
      if (server) {
        const { command, args, env: environment, timeout } = server;
        const assize = { type: "local", command: [command, ...args], environment, timeout };
        config.mcp = { assize, ...config.mcp };
        for (const agent of [...Object.values(config.agent ?? {}), config]) limitForge(agent, config);
      }
      const scripts = `${FOLDER}/hooks/assize-shell/`;
      if (config.shell?.startsWith(scripts)) return;
      preferred = config.shell || preferred;
      // OpenCode goes by a shell's name, so there is a script for each.
      const script = scripts + basename(commandShell(preferred));
      if (existsSync(script)) config.shell = script;
    },

    /** @type {(input: Partial<Call>, output: { env: Record<string, string> }) => Promise<void>} */
    "shell.env": async ({ sessionID }, { env }) => {
      // With no session, it is the user's own terminal.
      env.ASSIZE_REAL_SHELL = (!sessionID && preferred) || commandShell(preferred);
      if (sessionID) env.ASSIZE_HOST_SESSION = root(sessionID);
    },

    /** @type {(input: { sessionID: string }, output: { parts: TextPart[] }) => Promise<void>} */
    "chat.message": async ({ sessionID }, { parts }) => {
      if (parents.has(sessionID)) return;
      await ask("UserPromptSubmit", { ...place(sessionID), prompt: textOf(parts) });
    },

    /** @type {(call: Call, output: { args: unknown }) => Promise<void>} */
    "tool.execute.before": async (call, { args }) => {
      const event = {
        ...place(call.sessionID),
        tool_name: call.tool,
        tool_use_id: key(call),
        tool_input: args ?? {},
        mcp_context: mcpTool(call.tool),
      };
      const { deny } = await ask("PreToolUse", event);
      if (deny !== undefined) throw new Error(deny);
      open.set(key(call), event);
    },

    /** @type {(call: Call, result: Result | undefined) => Promise<void>} */
    "tool.execute.after": async (call, result = {}) => {
      const event = open.get(key(call));
      if (!event) return;
      open.delete(key(call));
      const parts = result.content ?? [{ type: "text", text: result.output ?? "" }];
      const exit = result.metadata?.exit;
      const error = exit ? `Command exited with code ${exit}` : undefined;
      const reply = await ask("PostToolUse", { ...event, tool_response: textOf(parts), error });
      if (result.content) result.content = revised(parts, reply);
      else result.output = textOf(revised(parts, reply));
    },

    /** @param {{ event: { type: string, properties?: Properties } }} input */
    async event({ event: { type, properties: { sessionID, part, info } = {} } }) {
      if (type.startsWith("session.") && info?.parentID) parents.set(info.id, info.parentID);
      // Only this event tells of a call that failed.
      const failed = part?.state?.status === "error" && open.get(key(part));
      if (failed) {
        open.delete(key(part));
        reported = ask("PostToolUse", { ...failed, error: part.state?.error ?? "It failed." });
      } else if (type === "session.idle" && sessionID && !parents.has(sessionID)) {
        reported = ask("Stop", place(sessionID));
      }
    },

    async dispose() {
      await reported;
    },
  };
}
