// Written by `sprawlctl hook install opencode`, which also replaces any change to it.
import { spawn } from "node:child_process";

const program = "sprawlctl";

// Whatever goes wrong, the agent carries on.
const run = (event) =>
  new Promise((resolve) => {
    const child = spawn(program, ["hook", "run", "opencode"], { stdio: ["pipe", "pipe", "ignore"], windowsHide: true });
    let output = "";
    child.stdout.setEncoding("utf8").on("data", (text) => (output += text));
    child.on("error", () => resolve("")).on("close", () => resolve(output));
    child.stdin.on("error", () => {}).end(JSON.stringify(event));
  }).then(JSON.parse);

export const Sprawl = async ({ client, directory }) => {
  const sessions = new Map();
  const session = async (id) => {
    if (!sessions.has(id)) sessions.set(id, (await client.session.get({ path: { id } })).data ?? {});
    return sessions.get(id);
  };

  // A subagent has a session of its own, below the conversation's.
  const whose = async (id) => {
    const own = await session(id);
    let top = id;
    for (let s = own; s.parentID; s = await session(top)) top = s.parentID;
    return top === id ? { session_id: id } : { session_id: top, agent_id: id, agent_type: own.agent };
  };

  const tell = (message) => {
    if (process.argv.includes("run")) console.error(message);
    else client.tui.showToast({ body: { message, variant: "warning" } }).catch(() => {});
  };

  // opencode does not wait for its plain events, so a queue keeps the order.
  let queue = Promise.resolve();
  const send = (name, id, more) =>
    (queue = queue
      .then(async () => run({ hook_event_name: name, cwd: directory, ...(await whose(id)), ...more }))
      .catch(() => (name === "UserPromptSubmit" ? { systemMessage: "CANNOT_RUN" } : {}))
      .then((reply) => {
        if (reply.systemMessage) tell(reply.systemMessage);
        return reply;
      }));

  const turns = new Map();
  const call = (name, { sessionID, tool, callID }, args) =>
    send(name, sessionID, { tool_name: tool, tool_use_id: callID, tool_input: args, turn_id: turns.get(sessionID) });

  return {
    "chat.message": async ({ sessionID }, { message, parts }) => {
      const typed = parts.filter((part) => !part.synthetic);
      if (typed.length === 0) return; // opencode's own word to the model opens no turn
      turns.set(sessionID, message.id);
      const prompt = typed.map((part) => part.text ?? "").join("\n");
      const reply = await send("UserPromptSubmit", sessionID, { prompt, turn_id: message.id, model: message.model?.modelID });
      const text = reply.hookSpecificOutput?.additionalContext;
      if (text) parts.push({ id: `${parts.at(-1).id}s`, sessionID, messageID: message.id, type: "text", text, synthetic: true });
    },
    "tool.execute.before": (input, { args }) => call("PreToolUse", input, args),
    "tool.execute.after": (input, output) => call(output?.metadata?.exit ? "PostToolUseFailure" : "PostToolUse", input),
    event: async ({ event: { type, properties } }) => {
      if (type === "session.idle") await send("Stop", properties.sessionID);
      if (type === "message.part.updated" && properties.part.state?.status === "error") await call("PostToolUseFailure", properties.part);
    },
  };
};
