import { useState } from "preact/hooks";
import { api } from "../api/client";
import { useLoad, usePages, useRepeat } from "../api/load";
import type { ChannelView, Pairing } from "../api/schema";
import { Button, IconButton } from "../ui/Button";
import { Code } from "../ui/Code";
import { confirmFirst } from "../ui/confirm";
import { Check, Form, Input, Segments, type Values } from "../ui/Form";
import { Section } from "../ui/Screen";
import { Await, Caution, List } from "../ui/states";
import { toast } from "../ui/toast";
import { clock, humanize } from "../ui/words";

const KINDS = { telegram: "Telegram", mail: "Mail", webhook: "Webhook" };

export function Channels() {
  const loaded = usePages(() => api.get("/api/channels"));
  const [kind, setKind] = useState<keyof typeof KINDS>("telegram");
  async function add({ address = "", as_json }: Values, form: HTMLFormElement) {
    await api.post("/api/channels", { body: { kind: kind as "mail", address, as_json: !!as_json } });
    form.reset();
    loaded.reload();
  }
  return (
    <>
      <Section
        title="Your channels"
        hint="Notices and questions go to each of them, as well as to the inbox."
      >
        <List pages={loaded} empty={<p class="muted">None yet.</p>}>
          {(channel) => <Channel key={channel.id} channel={channel} onChanged={loaded.reload} />}
        </List>
      </Section>
      <Section title="Add a channel">
        <Segments
          label="Kind"
          hidesLabel
          options={KINDS}
          value={kind}
          onChange={(kind: keyof typeof KINDS) => setKind(kind)}
        />
        {kind === "telegram" ? (
          loaded.data && <Telegram key={loaded.data.length} onWaiting={loaded.reload} />
        ) : (
          <Form key={kind} submit="Add" onSubmit={add}>
            {kind === "mail" && <Input name="address" label="Mail address" type="email" required />}
            {kind === "webhook" && (
              <Input
                name="address"
                label="Webhook address"
                type="url"
                placeholder="https://ntfy.sh/TOPIC"
                hint="It is kept secret: only its host is shown again."
                required
              />
            )}
            {kind === "webhook" && <Check name="as_json" label="Send JSON rather than plain text" />}
          </Form>
        )}
      </Section>
    </>
  );
}

function Channel({ channel, onChanged }: { channel: ChannelView; onChanged(): void }) {
  const channel_id = channel.id;
  async function test() {
    let delivery = await api.post("/api/channels/{channel_id}/test", { channel_id });
    while (delivery.status === "pending" && !delivery.next_attempt_at) {
      await new Promise((resume) => setTimeout(resume, 500));
      delivery = await api.get("/api/deliveries/{delivery_id}", { delivery_id: delivery.id });
    }
    toast(delivery.error ?? "The test was sent", delivery.status !== "sent");
    onChanged();
  }
  const remove = () =>
    confirmFirst({
      title: "Remove this channel?",
      text: `Nothing more is sent to ${channel.label}.`,
      verb: "Remove",
      act: () => api.delete("/api/channels/{channel_id}", { channel_id }).then(onChanged),
    });
  return (
    <li class="stack padded">
      <div class="row">
        <p class="grow">
          <b>{humanize(channel.kind)}</b> <span class="muted">{channel.label}</span>
        </p>
        <Button icon="bell" onClick={test}>
          Test
        </Button>
        <IconButton icon="trash" label={`Remove ${channel.label}`} onClick={remove} />
      </div>
      {channel.problem && <Caution text={channel.problem} />}
    </li>
  );
}

function Telegram({ onWaiting }: { onWaiting(): void }) {
  const loaded = useLoad(() => api.get("/api/telegram"));
  const [pairing, setPairing] = useState<Pairing>();
  useRepeat(onWaiting, !!pairing && 2000);
  return (
    <Await loaded={loaded}>
      {({ configured, username, problem }) => (
        <>
          {problem && <Caution text={problem} />}
          {!configured && (
            <p class="muted">
              Telegram needs a bot. An admin can make one with BotFather, and set <code>telegram.token</code>{" "}
              in config.toml.
            </p>
          )}
          {pairing && (
            <Code
              language={`Send this to ${username ? `@${username}` : "the bot"} before ${clock(pairing.expires_at)}`}
              text={`/start ${pairing.code}`}
            />
          )}
          <div class="row">
            {pairing?.link && (
              <a class="button primary" href={pairing.link} target="_blank" rel="noopener noreferrer">
                Open Telegram
              </a>
            )}
            {configured && (
              <Button onClick={async () => setPairing(await api.post("/api/telegram/pairing"))}>
                {pairing ? "New code" : "Pair a chat"}
              </Button>
            )}
          </div>
        </>
      )}
    </Await>
  );
}
