/** Where the person is. It lives in the hash, so the server has one page to serve. */
import { signal } from "@preact/signals";

export const route = signal(read());

addEventListener("hashchange", () => {
  route.value = read();
});

export function to(...parts: string[]): string {
  return `#/${parts.map(encodeURIComponent).join("/")}`;
}

export function go(...parts: string[]) {
  location.hash = to(...parts);
}

function read(): string[] {
  try {
    return location.hash.split("/").slice(1).filter(Boolean).map(decodeURIComponent);
  } catch {
    return ["unknown"];
  }
}
