import { Fragment } from "preact";
import { useState } from "preact/hooks";
import { api } from "../api/client";
import { news } from "../api/live";
import { usePages, useSettled } from "../api/load";
import { route, to } from "../shell/route";
import { Button } from "../ui/Button";
import { Search } from "../ui/Form";
import { day } from "../ui/words";

export function Threads() {
  const [typed, setTyped] = useState("");
  const query = useSettled(typed);
  const { data, problem, more } = usePages(
    (limit) => api.get("/api/threads", { query, limit }),
    [query, news.threads.value],
  );
  const days = data?.map((thread) => day(thread.updated_at)) ?? [];
  return (
    <div class="threads">
      <Search label="Search chats" onInput={setTyped} />
      <div class="thread-list">
        {data?.map((thread, place) => (
          <Fragment key={thread.id}>
            {days[place] !== days[place - 1] && <p class="eyebrow">{days[place]}</p>}
            <a
              class="place"
              href={to("chat", thread.id)}
              aria-current={route.value[1] === thread.id ? "page" : undefined}
            >
              <span class="clip">{thread.title || "Untitled"}</span>
            </a>
          </Fragment>
        ))}
        {data?.length === 0 && (
          <p class="muted small">{query ? "No chat holds those words." : "Your chats will be here."}</p>
        )}
        {!data && problem && <p class="muted small">{problem}</p>}
        {more && (
          <Button look="quiet" onClick={more}>
            Show more
          </Button>
        )}
      </div>
    </div>
  );
}
