import type { StepOutline } from "../api/schema";

/** Each step one row below the last that it needs. A line that a longer path implies is left out. */
export function arrange(steps: readonly StepOutline[]) {
  const byId = new Map(steps.map((step) => [step.id, step]));
  const placed = new Map<string, { depth: number; ancestors: Set<string> }>();

  function place(id: string): { depth: number; ancestors: Set<string> } {
    const known = placed.get(id);
    if (known) return known;
    const needs = byId.get(id)?.needs.filter((need) => byId.has(need)) ?? [];
    const above = needs.map(place);
    const found = {
      depth: Math.max(-1, ...above.map((need) => need.depth)) + 1,
      ancestors: new Set([...needs, ...above.flatMap((need) => [...need.ancestors])]),
    };
    placed.set(id, found);
    return found;
  }

  const rows: StepOutline[][] = [];
  for (const step of steps) {
    const { depth } = place(step.id);
    rows[depth] ??= [];
    rows[depth].push(step);
  }
  // Under the middle of what it needs, so that few lines cross.
  const across = new Map<string, number>();
  const pull = (step: StepOutline) =>
    step.needs.reduce((sum, need) => sum + (across.get(need) ?? 0), 0) / (step.needs.length || 1);
  for (const row of rows) {
    row.sort((one, other) => pull(one) - pull(other));
    for (const [index, step] of row.entries()) across.set(step.id, index - (row.length - 1) / 2);
  }
  const edges = steps.flatMap((to) =>
    to.needs
      .filter((from) => !to.needs.some((other) => place(other).ancestors.has(from)))
      .map((from) => ({ from, to })),
  );
  return { rows, edges };
}
