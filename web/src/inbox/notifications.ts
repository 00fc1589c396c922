/** The browser's own notifications, for what arrives while the person is looking elsewhere. */
import { signal } from "@preact/signals";

const isOffered = "Notification" in window && isSecureContext;

export const permission = signal(isOffered ? Notification.permission : "denied");

export async function askPermission() {
  permission.value = await Notification.requestPermission();
}

export function notify(id: string, text: string, place: string) {
  if (permission.value !== "granted" || document.hasFocus()) return;
  try {
    new Notification("willdo", { body: text.slice(0, 240), tag: id }).onclick = () => {
      focus();
      location.hash = place;
    };
  } catch {
    // Phones grant the permission, and then allow notifications from a service worker only.
    permission.value = "denied";
  }
}
