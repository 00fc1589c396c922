/** Hooks that load from the API, and load again when a dependency changes or the connection returns. */
import { useEffect, useRef, useState } from "preact/hooks";
import { explain } from "./client";
import { news } from "./live";

export interface Loaded<T> {
  data?: T;
  problem?: string;
  reload(): void;
}

export interface Pages<T> extends Loaded<T[]> {
  more?(): void;
}

const PAGE = 40;

/** The last answer stays on show while the next is on its way. A burst of changes costs one more request. */
export function useLoad<T>(load: () => Promise<T>, dependencies: unknown[] = []): Loaded<T> {
  const [state, setState] = useState<{ data?: T; problem?: string }>({});
  const work = useRef({ load, isBusy: false, isDue: false }).current;
  work.load = load;

  async function reload() {
    work.isDue = true;
    while (work.isDue && !work.isBusy) {
      [work.isDue, work.isBusy] = [false, true];
      await work.load().then(
        (data) => setState({ data }),
        (error) =>
          setState(({ data }) => ({
            data: error.status === 404 ? undefined : data,
            problem: explain(error),
          })),
      );
      work.isBusy = false;
    }
  }

  useEffect(() => void reload(), [...dependencies, news.connection.value]);
  return { ...state, reload };
}

/** A live list. It grows by asking for more of itself, so that a change anywhere in it shows. */
export function usePages<T>(
  load: (limit: number) => Promise<{ items: T[]; next?: string | null }>,
  dependencies: unknown[] = [],
): Pages<T> {
  const [limit, setLimit] = useState(PAGE);
  const { data, ...rest } = useLoad(() => load(limit), [...dependencies, limit]);
  return { ...rest, data: data?.items, more: data?.next ? () => setLimit(limit + PAGE) : undefined };
}

/** The value, once it has stopped changing: for what is loaded as a person types. */
export function useSettled<T>(value: T, ms = 180): T {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), ms);
    return () => clearTimeout(timer);
  }, [value, ms]);
  return settled;
}

/** For the few things that the event stream does not tell of, such as a download's progress. */
export function useRepeat(act: () => void, ms: number | false) {
  const latest = useRef(act);
  latest.current = act;
  useEffect(() => {
    const timer = ms ? setInterval(() => document.hidden || latest.current(), ms) : undefined;
    return () => clearInterval(timer);
  }, [ms]);
}
