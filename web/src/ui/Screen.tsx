import { signal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { questionCount } from "../api/live";
import { hasRoomForSidebar } from "../shell/width";
import { IconButton } from "./Button";
import { Icon } from "./Icon";

export const isMenuOpen = signal(false);

interface Props {
  title: string;
  back?: string;
  actions?: ComponentChildren;
  children?: ComponentChildren;
}

export function Screen({ children, ...bar }: Props) {
  return (
    <>
      <Bar {...bar} />
      <div class="scroller" tabIndex={0}>
        <div class="column stack loose">{children}</div>
      </div>
    </>
  );
}

/** A screen's heading, which also names the tab, and takes the focus that the last screen left behind. */
export function Bar({ title, back, actions }: Props) {
  const heading = useRef<HTMLHeadingElement>(null);
  const waiting = questionCount.value;
  useEffect(() => {
    document.title = `${waiting ? `(${waiting}) ` : ""}${title} · willdo`;
  }, [title, waiting]);
  useEffect(() => {
    if (!document.activeElement?.closest("main, dialog")) heading.current?.focus();
  }, []);

  const openMenu = () => {
    isMenuOpen.value = true;
  };
  return (
    <header class="bar">
      {!hasRoomForSidebar.value && (
        <span class={waiting ? "flagged" : ""}>
          <IconButton icon="menu" label={waiting ? `Menu, ${waiting} waiting` : "Menu"} onClick={openMenu} />
        </span>
      )}
      {back && (
        <a class="icon-button" href={back} aria-label="Back">
          <Icon name="back" />
        </a>
      )}
      <h1 ref={heading} class="grow clip" tabIndex={-1}>
        {title}
      </h1>
      {actions}
    </header>
  );
}

export function Section(
  props: { title: string; hint?: ComponentChildren } & Pick<Props, "actions" | "children">,
) {
  return (
    <section class="stack" aria-label={props.title}>
      <div class="row section-head">
        <div class="grow">
          <h2>{props.title}</h2>
          {props.hint && <p class="muted small">{props.hint}</p>}
        </div>
        {props.actions}
      </div>
      {props.children}
    </section>
  );
}

export function Tabs({
  label,
  tabs,
  current,
}: {
  label: string;
  tabs: Record<string, string>;
  current: string;
}) {
  return (
    <nav class="tabs" aria-label={label}>
      {Object.entries(tabs).map(([address, name]) => (
        <a key={address} href={address} aria-current={address === current ? "page" : undefined}>
          {name}
        </a>
      ))}
    </nav>
  );
}
