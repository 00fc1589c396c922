import { api } from "../api/client";
import type { RunRequest } from "../api/schema";
import { go } from "../shell/route";

/** Starts it, and opens its screen. */
export async function startRun(body: RunRequest) {
  go("jobs", (await api.post("/api/runs", { body })).id);
}
