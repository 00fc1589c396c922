import type { UsageRecord } from "../api/schema";
import { compact, tokens } from "../ui/words";

export const DAYS = 30;

/** A bar a day, with what ran unattended on top of what the person watched. */
export function UsageChart({ today, items }: { today: string; items: UsageRecord[] }) {
  const days = Array.from({ length: DAYS }, (_, place) => {
    const date = new Date(Date.parse(today) - (DAYS - 1 - place) * 86_400_000);
    const ofDay = items.filter((item) => item.day === date.toISOString().slice(0, 10));
    const name = date.toLocaleDateString(undefined, { day: "numeric", month: "short", timeZone: "UTC" });
    return {
      name,
      all: sum(ofDay, tokens),
      unattended: sum(
        ofDay.filter((item) => item.background),
        tokens,
      ),
    };
  });
  const most = Math.max(...days.map((day) => day.all));
  const height = (count: number) => ({ height: `${(100 * count) / (most || 1)}%` });
  const spent = days.filter((day) => day.all).map((day) => `${day.name}: ${compact(day.all)}`);
  return (
    <figure class="chart stack tight">
      <span>{most ? compact(most) : "Nothing spent yet"}</span>
      <div class="bars" role="img" aria-label={`Tokens by day. ${spent.join("; ") || "None."}`}>
        {days.map(({ name, all, unattended }) => (
          <div
            key={name}
            title={`${name}: ${all.toLocaleString()} tokens, ${unattended.toLocaleString()} in the background`}
          >
            <i class="busy" style={height(unattended)} />
            <i class="good" style={height(all - unattended)} />
          </div>
        ))}
      </div>
      <figcaption class="row">
        <span class="grow">{days[0]?.name}</span>
        <i class="good" /> Chat <i class="busy" /> Background
        <span class="grow">Today</span>
      </figcaption>
    </figure>
  );
}

export function sum(items: UsageRecord[], of: (item: UsageRecord) => number): number {
  return items.reduce((total, item) => total + of(item), 0);
}
