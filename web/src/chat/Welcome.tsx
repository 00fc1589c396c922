import { me, status } from "../api/session";
import { Icon, type IconName } from "../ui/Icon";

const IDEAS: { icon: IconName; title: string; text: string; needsModel: boolean }[] = [
  {
    icon: "graph",
    title: "Now",
    text: "List the files in my workspace and sum up each one",
    needsModel: true,
  },
  {
    icon: "clock",
    title: "In the background",
    text: "Think deeply about a three-day trip to Lisbon",
    needsModel: true,
  },
  {
    icon: "calendar",
    title: "Later",
    text: "Remind me every weekday at 9am to plan my day",
    needsModel: false,
  },
];

export function Welcome({ onPick }: { onPick(text: string): void }) {
  const name = me.value?.preferences.name;
  const hasModel = status.value?.has_model;
  return (
    <div class="welcome stack loose">
      <div>
        <h2>What shall I do{name && `, ${name}`}?</h2>
        <p class="muted">Say it in plain words. Anything that changes things waits for your approval.</p>
      </div>
      {!hasModel && <NoModel />}
      <div class="ideas">
        {IDEAS.filter((idea) => hasModel || !idea.needsModel).map(({ icon, title, text }) => (
          <button key={title} type="button" class="card" onClick={() => onPick(text)}>
            <b>
              <Icon name={icon} /> {title}
            </b>
            {text}
          </button>
        ))}
      </div>
    </div>
  );
}

export function NoModel() {
  return (
    <div class="card padded stack">
      <h3>First, a model to think with</h3>
      <p class="muted">
        willdo can download one and run it on this machine, use a server that you have, or use a provider’s
        key. Reminders, schedules and written plans work without one.
      </p>
      <div class="row">
        {me.value?.admin ? (
          <a class="button primary" href="#/settings/models">
            Choose a model
          </a>
        ) : (
          <p>Ask whoever runs this willdo to choose one.</p>
        )}
      </div>
    </div>
  );
}
