/** A model that willdo downloads and runs. The size is shown, and agreed to, before anything is fetched. */
import { useEffect, useRef, useState } from "preact/hooks";
import { api } from "../api/client";
import { useLoad, useRepeat } from "../api/load";
import type { Install, LocalChoice, Tier, Trial } from "../api/schema";
import { Button } from "../ui/Button";
import { Form, Input } from "../ui/Form";
import { Await, Problem } from "../ui/states";
import { bytes } from "../ui/words";

const STAGES: Partial<Record<Install["stage"], string>> = {
  downloading: "Downloading",
  converting: "Converting",
  testing: "Making a test call to",
};

export function LocalModel({ tier, onChosen }: { tier: Tier; onChosen(trial?: Trial): void }) {
  const loaded = useLoad(() => api.get("/api/settings/local-model"));
  const install = loaded.data?.install;
  const isGoing = !!install && install.stage in STAGES;
  const isWatched = useRef(false);
  useRepeat(loaded.reload, isGoing && 1000);
  useEffect(() => {
    if (isWatched.current && install?.stage === "done") onChosen(install.trial ?? undefined);
    isWatched.current = isGoing;
  }, [install]);

  async function start(model: string) {
    await api.post("/api/settings/local-model/install", { body: { model, tier } });
    isWatched.current = true;
    loaded.reload();
  }

  if (install && isGoing) return <Progress install={install} onCancelled={loaded.reload} />;
  return (
    <Await loaded={loaded}>
      {({ choices }) => (
        <>
          {install?.error && <Problem text={install.error} />}
          <Choices choices={choices} onStart={start} />
        </>
      )}
    </Await>
  );
}

function Choices({ choices, onStart }: { choices: LocalChoice[]; onStart(model: string): Promise<void> }) {
  const [chosen, choose] = useState(choices[0]?.model ?? "");
  const [offer, setOffer] = useState<{ model: string; size: number }>();

  async function check({ other = "" }) {
    const model = chosen || other.trim();
    try {
      const { download_bytes: size } = await api.get("/api/settings/local-model/size", { model });
      return size ? setOffer({ model, size }) : await onStart(model);
    } catch (error) {
      const fallback = chosen && choices.find((choice) => choice.key === "small" && choice.model !== model);
      if (!fallback) throw error;
      choose(fallback.model);
      throw new Error(`${(error as Error).message}\n${fallback.title} is chosen instead.`);
    }
  }

  if (offer)
    return (
      <Form
        key="offer"
        submit={`Download ${bytes(offer.size)}`}
        onSubmit={() => onStart(offer.model)}
        otherActions={<Button onClick={() => setOffer(undefined)}>Not now</Button>}
      >
        <p>
          <b>{offer.model}</b> comes from Hugging Face, with the model that finds tools (220 MB). The download
          goes on if you leave this page, and resumes if it is cut off.
        </p>
      </Form>
    );
  const another = {
    model: "",
    title: "Another",
    summary: "A Hugging Face repository, or a file on the server.",
    ready: false,
    download_bytes: 0,
  };
  return (
    <Form submit="Continue" onSubmit={check}>
      <fieldset class="stack options" aria-label="Local model">
        {[...choices, another].map((choice) => (
          <label key={choice.model} class="check">
            <input
              type="radio"
              name="choice"
              checked={chosen === choice.model}
              onChange={() => choose(choice.model)}
            />
            <span class="grow">
              <b>{choice.title}</b> <small class="muted">{choice.summary}</small>
            </span>
            {choice.model && (
              <span class="muted">{choice.ready ? "Downloaded" : bytes(choice.download_bytes)}</span>
            )}
          </label>
        ))}
      </fieldset>
      {!chosen && <Input name="other" label="Repository or path" isCode required />}
    </Form>
  );
}

function Progress({ install, onCancelled }: { install: Install; onCancelled(): void }) {
  const { stage, model, done_bytes: done, total_bytes: total } = install;
  const isMeasured = stage !== "testing" && total > 0;
  return (
    <div class="stack">
      <p role="status">
        {STAGES[stage]} <b>{model}</b>
      </p>
      <progress key={isMeasured} aria-label="Progress" {...(isMeasured && { value: done, max: total })} />
      <div class="row">
        <span class="grow muted small">{isMeasured && `${bytes(done)} of ${bytes(total)}`}</span>
        <Button onClick={() => api.delete("/api/settings/local-model/install").then(onCancelled)}>
          Cancel
        </Button>
      </div>
    </div>
  );
}
