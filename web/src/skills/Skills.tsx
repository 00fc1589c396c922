import { useRef } from "preact/hooks";
import { api } from "../api/client";
import { news } from "../api/live";
import { useLoad } from "../api/load";
import { startRun } from "../runs/start";
import { go, to } from "../shell/route";
import { attempt, Button } from "../ui/Button";
import { Line } from "../ui/Form";
import { Screen } from "../ui/Screen";
import { Caution, Empty, List } from "../ui/states";

const LARGEST_FILE = 1_000_000;

export function Skills() {
  const loaded = useLoad(() => api.get("/api/skills"), [news.skills.value]);
  const make = (request: string) =>
    startRun({ goal: `Make a skill that ${request}`, task_type: "create_skill" });
  const empty = (
    <Empty icon="spark" title="No skills yet">
      Describe one and willdo writes it, tests it in a sandbox, and shows you the code before it goes live.
    </Empty>
  );
  return (
    <Screen title="Skills" actions={<Import />}>
      <Line label="Make a skill that" placeholder="Make a skill that…" submit="Make it" onSubmit={make} />
      {loaded.data?.problems.map((problem) => (
        <Caution key={problem} text={problem} />
      ))}
      <List pages={{ ...loaded, data: loaded.data?.items }} empty={empty}>
        {(skill) => (
          <li key={skill.name}>
            <a class="item" href={to("skills", skill.name)}>
              <span class="grow">
                <b>{skill.name}</b>
                <small class="clip">{skill.description}</small>
              </span>
              <span class="badge plain">{skill.parameters ? "Code" : "Instructions"}</span>
            </a>
          </li>
        )}
      </List>
    </Screen>
  );
}

function Import() {
  const picker = useRef<HTMLInputElement>(null);
  return (
    <>
      <Button icon="plus" onClick={() => picker.current?.click()}>
        Import a folder
      </Button>
      <input
        ref={picker}
        type="file"
        hidden
        {...{ webkitdirectory: true }}
        onChange={({ currentTarget: input }) => {
          const files = [...(input.files ?? [])];
          input.value = "";
          attempt(() => importFolder(files));
        }}
      />
    </>
  );
}

/** Its text files only: a skill has no use for the rest. */
async function importFolder(picked: File[]) {
  const files: Record<string, string> = {};
  for (const file of picked) {
    const path = file.webkitRelativePath.replace(/^[^/]*\//, "");
    if (/(^|\/)\./.test(path)) continue;
    if ((await file.slice(0, 4096).text()).includes("\0")) continue;
    if (file.size > LARGEST_FILE)
      throw new Error(`${path} is too large for a skill. Take it out of the folder.`);
    files[path] = await file.text();
  }
  const folder = picked[0]?.webkitRelativePath.split("/")[0];
  go("skills", (await api.post("/api/skills", { body: { files, folder } })).name);
}
