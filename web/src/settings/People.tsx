import { useState } from "preact/hooks";
import { api } from "../api/client";
import { useLoad } from "../api/load";
import type { Token, UserView } from "../api/schema";
import { Button, IconButton } from "../ui/Button";
import { Code } from "../ui/Code";
import { confirmFirst } from "../ui/confirm";
import { Dialog } from "../ui/Dialog";
import { Check, Form, Input, type Values } from "../ui/Form";
import { Section } from "../ui/Screen";
import { List } from "../ui/states";
import { day } from "../ui/words";

const LIMITS = { day_tokens: "Tokens for a day", day_cost: "Money for a day" };

export function People() {
  const loaded = useLoad(() => api.get("/api/users"));
  const [token, showToken] = useState<Token>();
  async function add({ name = "" }, form: HTMLFormElement) {
    showToken(await api.post("/api/users", { body: { name: name.trim() } }));
    form.reset();
    loaded.reload();
  }
  return (
    <Section title="People" hint="Each has their own chats, notes, memory, schedules and channels.">
      <List pages={{ ...loaded, data: loaded.data?.items }} empty={null}>
        {(person) => (
          <Person key={person.name} person={person} onChanged={loaded.reload} onToken={showToken} />
        )}
      </List>
      <Form submit="Add" onSubmit={add} isInline>
        <input
          name="name"
          aria-label="A new person’s name"
          placeholder="A name, in one word"
          autoComplete="off"
          required
        />
      </Form>
      {token && (
        <Dialog label={`A token for ${token.name}`} onClose={() => showToken(undefined)}>
          <p class="muted">It is shown only now. They sign in with it at {location.origin}.</p>
          <Code text={token.token} language="Token" />
        </Dialog>
      )}
    </Section>
  );
}

interface Props {
  person: UserView;
  onChanged(): void;
  onToken(token: Token): void;
}

function Person({ person, onChanged, onToken }: Props) {
  const [isEditing, setEditing] = useState(false);
  const { name } = person;
  const replaceToken = () =>
    confirmFirst({
      title: `Replace the token of ${name}?`,
      text: "The old one stops working, and their browsers are signed out.",
      verb: "Replace",
      act: () => api.post("/api/users/{name}/tokens", { name }).then(onToken),
    });
  const remove = () =>
    confirmFirst({
      title: `Remove ${name}?`,
      text: "Their chats, memory, schedules and runs are deleted for good.",
      verb: "Remove",
      act: () => api.delete("/api/users/{name}", { name }).then(onChanged),
    });
  return (
    <li class="item wraps">
      <span class="grow roomy">
        <b>{name}</b> {person.admin && <span class="badge plain">Admin</span>}
        <small>Added: {day(person.created_at)}</small>
      </span>
      {name !== "owner" && (
        <span class="row">
          <Button onClick={replaceToken}>New token</Button>
          <IconButton icon="edit" label={`Change ${name}`} onClick={() => setEditing(true)} />
          <IconButton icon="trash" label={`Remove ${name}`} onClick={remove} />
        </span>
      )}
      {isEditing && <Rights person={person} onChanged={onChanged} onClose={() => setEditing(false)} />}
    </li>
  );
}

function Rights({ person, onChanged, onClose }: Omit<Props, "onToken"> & { onClose(): void }) {
  async function save(values: Values) {
    const given = Object.keys(LIMITS).filter((name) => values[name]);
    const budget = Object.fromEntries(given.map((name) => [name, Number(values[name])]));
    await api.patch("/api/users/{name}", { name: person.name, body: { admin: !!values.admin, budget } });
    onChanged();
    onClose();
  }
  return (
    <Dialog label={person.name} onClose={onClose}>
      <Form submit="Save" onSubmit={save}>
        <Check
          name="admin"
          label="Admin"
          hint="May change models, servers, policies and people."
          initial={person.admin}
        />
        <div class="fields">
          {Object.entries(LIMITS).map(([name, label]) => (
            <Input
              key={name}
              name={name}
              label={label}
              type="number"
              min={0}
              step="any"
              placeholder="As for everyone"
              initial={person.budget[name] as number}
              required={name in person.budget}
            />
          ))}
        </div>
      </Form>
    </Dialog>
  );
}
