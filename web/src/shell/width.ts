import { signal } from "@preact/signals";

export const hasRoomForSidebar = matching("(min-width: 56rem)");
export const hasRoomForPanel = matching("(min-width: 76rem)");
export const hasKeyboard = matching("(pointer: fine)");

function matching(query: string) {
  const list = matchMedia(query);
  const matches = signal(list.matches);
  list.addEventListener("change", () => {
    matches.value = list.matches;
  });
  return matches;
}
