// Keeps one official AG-UI client, and does with it what each line of standard input says.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const { HttpAgent } = createRequire(new URL("../../web/", import.meta.url))("@ag-ui/client");
const [url, token] = process.argv.slice(2);
const headers = { Authorization: `Bearer ${token}` };

// The client only warns about some faults in a stream, such as a delta that does not apply.
let complaints = [];
console.warn = console.error = (...words) => complaints.push(words.join(" "));

let agent;
for await (const line of createInterface({ input: process.stdin })) {
  const { thread, state, add, ...parameters } = JSON.parse(line);
  if (thread) agent = new HttpAgent({ url, headers, threadId: thread });
  if (state) agent.setState({ ...agent.state, ...state });
  if (add) agent.addMessage({ id: crypto.randomUUID(), ...add });
  const events = [];
  complaints = [];
  await agent
    .runAgent(parameters, { onEvent: ({ event }) => void events.push(event) })
    .catch((error) => complaints.push(String(error)));
  console.log(JSON.stringify({ events, complaints, state: agent.state, messages: agent.messages }));
}
