import { api, checkedFetch } from "../api/client";
import { confirmFirst } from "../ui/confirm";

/** Erase a memory or a thread, and then offer to erase what still holds its words. */
export async function eraseWithTraces(
  of: { memory?: string; thread?: string },
  erase: () => Promise<unknown>,
) {
  const { items } = await api.get("/api/traces", of);
  await erase();
  if (!items.length) return;
  confirmFirst({
    title: "Erase these too?",
    text: "They may still hold its words. Each is erased whole, and for good.",
    items: items.map(({ kind, title }) => `${kind === "thread" ? "chat" : kind}: ${title}`),
    verb: "Erase",
    async act() {
      for (const { route } of items)
        await checkedFetch(route, { method: "DELETE" }).catch((error) => {
          if (error.status !== 404) throw error;
        });
    },
  });
}
