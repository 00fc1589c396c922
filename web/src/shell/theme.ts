import { effect, signal } from "@preact/signals";

export const theme = signal(localStorage.getItem("theme") ?? "system");

export function applyTheme() {
  effect(() => {
    document.documentElement.dataset.theme = theme.value;
    localStorage.setItem("theme", theme.value);
  });
}
