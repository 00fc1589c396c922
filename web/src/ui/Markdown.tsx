/**
 * Markdown from a model or a tool. Its tokens become elements one by one and no string is ever parsed as HTML,
 * so markup stays text. An image becomes a link, since loading one would tell another host what was read.
 */
import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { type ComponentChildren, h } from "preact";
import { useMemo } from "preact/hooks";
import { Code } from "./Code";
import "./markdown.css";

const LONGEST = 100_000;
const DEEPEST = 30;

export function Markdown({ text }: { text: string }) {
  return useMemo(() => {
    const tokens = tokensOf(text);
    return tokens ? <div class="prose">{render(tokens)}</div> : <Code text={text} />;
  }, [text]);
}

/** Nothing past the limits, so that no text can hang the page or overflow its stack. */
function tokensOf(text: string): Token[] | undefined {
  try {
    const tokens = text.length <= LONGEST ? Lexer.lex(text, { gfm: true, breaks: true }) : undefined;
    return tokens && fits(tokens, DEEPEST) ? tokens : undefined;
  } catch {
    return undefined;
  }
}

function fits(tokens: Tokens.Generic[], depth: number): boolean {
  return depth > 0 && tokens.every((token) => fits(token.tokens ?? token.items ?? [], depth - 1));
}

function render(tokens: Token[] = []): ComponentChildren {
  return tokens.map((token) => element(token as MarkedToken));
}

function element(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "text":
      return token.tokens ? render(token.tokens) : decoded(token.text);
    case "escape":
      return token.text;
    case "paragraph":
      return <p dir="auto">{render(token.tokens)}</p>;
    case "heading":
      return h(`h${Math.min(token.depth + 1, 6)}`, null, render(token.tokens));
    case "strong":
    case "em":
    case "del":
    case "blockquote":
      return h(token.type, null, render(token.tokens));
    case "br":
    case "hr":
      return h(token.type, null);
    case "codespan":
      return <code>{token.text}</code>;
    case "code":
      return <Code text={token.text} language={token.lang} />;
    case "link":
      return link(token.href, render(token.tokens));
    case "image":
      return link(token.href, `Image: ${token.text || token.href}`);
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "list":
      return token.ordered ? (
        <ol start={Number(token.start)}>{render(token.items)}</ol>
      ) : (
        <ul>{render(token.items)}</ul>
      );
    case "list_item":
      return <li>{render(token.tokens)}</li>;
    case "table":
      return table(token);
    default:
      return token.block ? <p class="verbatim">{token.raw.trim()}</p> : token.raw;
  }
}

function link(address: string, label: ComponentChildren) {
  if (!/^(https?:\/\/|mailto:)/i.test(address)) return label;
  return (
    <a href={decoded(address)} title={address} target="_blank" rel="noopener noreferrer">
      {label}
    </a>
  );
}

function table({ header, rows }: Tokens.Table) {
  const row = (cells: Tokens.TableCell[]) => (
    <tr>
      {cells.map((cell) => h(cell.header ? "th" : "td", { "data-align": cell.align }, render(cell.tokens)))}
    </tr>
  );
  return (
    <div class="table" tabIndex={0}>
      <table>
        <thead>{row(header)}</thead>
        <tbody>{rows.map(row)}</tbody>
      </table>
    </div>
  );
}

function decoded(text: string): string {
  return text.replace(
    /&#?\w+;/g,
    (entity) => new DOMParser().parseFromString(`<p>${entity}`, "text/html").body.textContent,
  );
}
