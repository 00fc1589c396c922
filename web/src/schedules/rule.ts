/** A rule as the form holds it: each field as text, with lists parted by commas, which the server reads too. */
export type Fields = Record<string, string | undefined>;
export type Mode = keyof typeof MODES;

export const MODES = { repeat: "Repeating", once: "Once", cron: "Cron", words: "In words" };

const BOUNDS = ["start", "until", "count", "exceptions", "zone"];
const NOT_IN_A_REPEAT = ["at", "cron", "words"];

export function fieldsOf(rule: Record<string, unknown>): Fields {
  return Object.fromEntries(Object.entries(rule).map(([name, value]) => [name, [value].flat().join(", ")]));
}

export function modeOf(fields: Fields): Mode {
  return fields.at ? "once" : fields.cron ? "cron" : fields.words !== undefined ? "words" : "repeat";
}

/** Only what the mode shows, so nothing out of sight shapes the schedule. */
export function ruleOf(fields: Fields, mode: Mode): Record<string, unknown> | string {
  if (mode === "words") return fields.words ?? "";
  const repeat = Object.keys(fields).filter((name) => !NOT_IN_A_REPEAT.includes(name));
  const names = { once: ["at", "zone"], cron: ["cron", ...BOUNDS], repeat }[mode];
  const plain = (name: string) =>
    ["at", "times", "window"].includes(name) ? items(fields[name]).filter(Boolean) : fields[name];
  return Object.fromEntries(names.filter((name) => fields[name]?.trim()).map((name) => [name, plain(name)]));
}

export function items(text = ""): string[] {
  return text.split(",").map((item) => item.trim());
}
