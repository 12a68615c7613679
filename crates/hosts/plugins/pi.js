import { revised, send, server, textOf } from "./bridge.js";

/** @typedef {import("@earendil-works/pi-coding-agent").ExtensionContext} Context */

/** @param {Context} context */
function place(context) {
  return { session_id: context.sessionManager.getSessionId(), cwd: context.cwd };
}

/** @param {{ toolName: string, toolCallId: string, input: unknown }} event */
function call(event) {
  return { tool_name: event.toolName, tool_use_id: event.toolCallId, tool_input: event.input };
}

/** @param {import("@earendil-works/pi-coding-agent").ExtensionAPI} pi */
export default function assize(pi) {
  pi.on("tool_call", async (event, context) => {
    const { deny } = await send("PreToolUse", { ...place(context), ...call(event) });
    return deny === undefined ? undefined : { block: true, reason: deny };
  });

  pi.on("tool_result", async (event, context) => {
    const text = textOf(event.content);
    // The last line says why it failed.
    const ended = { tool_response: text, error: event.isError ? text.split("\n").at(-1) : undefined };
    const reply = await send("PostToolUse", { ...place(context), ...call(event), ...ended });
    if (reply.result === undefined && reply.tell === undefined) return undefined;
    // Pi drops the structured result along with the text, which is right only if that was masked.
    const structuredContent = reply.result === undefined ? event.structuredContent : undefined;
    return { content: revised(event.content, reply), structuredContent };
  });

  pi.on("before_agent_start", async (event, context) => {
    // An extension can start a run too, and that is no new turn of the user's.
    if ("prompt" in event) await send("UserPromptSubmit", { ...place(context), prompt: event.prompt });
  });
  pi.on("agent_end", async (_, context) => {
    await send("Stop", place(context));
  });

  // Older versions have no MCP client.
  if (server && "registerMcpServer" in pi) {
    pi.registerMcpServer("assize", { ...server, timeout: server.timeout / 1000, exposure: "direct" });
  }
}
