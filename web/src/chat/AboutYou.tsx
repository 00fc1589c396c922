/** The state that the person and willdo share. Each change is saved as it is made. */
import { useState } from "preact/hooks";
import type { Profile, ProfileChange } from "../api/schema";
import { changeProfile, me } from "../api/session";
import { attempt, Button, IconButton } from "../ui/Button";
import { confirmFirst } from "../ui/confirm";
import { Segments } from "../ui/Form";
import { Icon } from "../ui/Icon";
import { Section } from "../ui/Screen";

type Preferences = Profile["preferences"];

const TONES = { formal: "Formal", casual: "Casual", playful: "Playful" };

export function AboutYou({ onClose }: { onClose?(): void }) {
  const { preferences, notes } = me.value as Profile;
  const close = onClose && <IconButton icon="close" label="Close" onClick={onClose} />;
  return (
    <aside class="about-you stack loose" aria-label="Preferences and notes">
      <Section title="Preferences" hint="They shape every answer." actions={close}>
        <PreferenceFields {...preferences} />
      </Section>
      <Notes notes={notes} />
    </aside>
  );
}

function PreferenceFields({ name, tone, language, interests }: Preferences) {
  const prefer = (preferences: ProfileChange["preferences"]) => attempt(() => changeProfile({ preferences }));
  return (
    <>
      <Saved label="Name" value={name} placeholder="What to call you" onSave={(name) => prefer({ name })} />
      <Segments
        label="Tone"
        options={TONES}
        value={tone}
        onChange={(tone: Preferences["tone"]) => prefer({ tone })}
      />
      <Saved
        label="Language"
        value={language}
        onSave={(language) => prefer({ language: language || "English" })}
      />
      <fieldset class="field">
        <legend>Interests</legend>
        <div class="row chips">
          {interests.map((interest) => (
            <button
              key={interest}
              type="button"
              class="chip"
              aria-label={`Remove ${interest}`}
              onClick={() => prefer({ interests: interests.filter((other) => other !== interest) })}
            >
              {interest} <Icon name="close" />
            </button>
          ))}
        </div>
        <Adder
          label="Add an interest"
          onAdd={(interest) =>
            changeProfile({ preferences: { interests: [...new Set([...interests, interest])] } })
          }
        />
      </fieldset>
    </>
  );
}

function Notes({ notes }: { notes: string[] }) {
  const replace = (old: string, text: string) =>
    changeProfile({ notes: notes.map((note) => (note === old ? text : note)) });
  const clear = () =>
    confirmFirst({
      title: "Clear all notes?",
      text: "willdo will no longer be shown them.",
      verb: "Clear",
      act: () => changeProfile({ notes: [] }),
    });
  const actions = notes.length > 0 && (
    <Button look="quiet" onClick={clear}>
      Clear
    </Button>
  );
  return (
    <Section title="Notes" hint="What willdo keeps in mind." actions={actions}>
      {notes.length ? (
        <ul class="notes">
          {notes.map((note) => (
            <Note key={note} note={note} onSave={(text) => replace(note, text)} />
          ))}
        </ul>
      ) : (
        <p class="muted small">None yet. Say “remember that…”, or add one here.</p>
      )}
      <Adder label="Add a note" onAdd={(note) => changeProfile({ notes: [...notes, note] })} />
    </Section>
  );
}

function Note({ note, onSave }: { note: string; onSave(text: string): Promise<void> }) {
  return (
    <li>
      <textarea
        aria-label="Note"
        rows={Math.ceil(note.length / 30)}
        defaultValue={note}
        onChange={(event) => attempt(() => onSave(event.currentTarget.value))}
        onKeyDown={(event) => event.key === "Enter" && !event.isComposing && event.currentTarget.blur()}
      />
      <IconButton icon="close" label={`Remove the note: ${note}`} onClick={() => onSave("")} />
    </li>
  );
}

/** It follows the saved value, except while it is being typed in. */
function Saved(props: {
  label: string;
  value: string;
  placeholder?: string;
  onSave(value: string): Promise<void>;
}) {
  const [typed, setTyped] = useState<string>();
  return (
    <label class="field">
      <span>{props.label}</span>
      <input
        value={typed ?? props.value}
        placeholder={props.placeholder}
        maxLength={100}
        onInput={(event) => setTyped(event.currentTarget.value)}
        onChange={(event) => props.onSave(event.currentTarget.value.trim()).then(() => setTyped(undefined))}
      />
    </label>
  );
}

function Adder({ label, onAdd }: { label: string; onAdd(text: string): Promise<void> }) {
  const [text, setText] = useState("");
  function add(event: Event) {
    event.preventDefault();
    if (text.trim())
      attempt(() => onAdd(text.trim()).then(() => setText((now) => (now === text ? "" : now))));
  }
  return (
    <form class="adder" onSubmit={add}>
      <input
        aria-label={label}
        placeholder={label}
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
      />
      <button type="submit" class="icon-button" aria-label="Add">
        <Icon name="plus" />
      </button>
    </form>
  );
}
