import { Icon } from "../ui/Icon";
import { clock, day } from "../ui/words";

/** A rule in words, and its next fire times: the two things by which a person can tell that it is right. */
export function Meaning({ description, fires }: { description: string; fires: string[] }) {
  const showsSeconds = fires.some((fire) => new Date(fire).getSeconds());
  return (
    <div class="meaning stack">
      <p>
        <Icon name="calendar" /> <b>{description}</b>
      </p>
      {fires.length > 0 && (
        <ol class="fires" aria-label="Next fire times">
          {fires.map((fire) => (
            <li key={fire}>
              <time dateTime={fire}>
                {day(fire)} <small>{clock(fire, showsSeconds)}</small>
              </time>
            </li>
          ))}
        </ol>
      )}
    </div>
  );
}
