import type { ComponentChildren, CSSProperties } from "preact";
import type { Style } from "./ansi";
import { toPieces, type Piece } from "./pieces";

function css({ fg, bg, bold, dim, italic, underline, inverse }: Style): CSSProperties {
  const background = inverse ? (fg ?? "var(--text)") : bg;
  // A theme's colours are all picked to stand out from the page, so they would not from each other.
  const onThemeColour = background && (inverse || !fg || background.startsWith("var"));
  return {
    color: onThemeColour ? "var(--surface)" : (fg ?? (dim ? "var(--muted)" : undefined)),
    background,
    fontWeight: bold ? "700" : undefined,
    fontStyle: italic ? "italic" : undefined,
    textDecoration: underline ? "underline" : undefined,
  };
}

function draw({ text, style, href, match }: Piece): ComponentChildren {
  let content: ComponentChildren = match ? <mark>{text}</mark> : text;
  if (href) {
    content = (
      <a href={href} target="_blank" rel="noopener noreferrer">
        {content}
      </a>
    );
  }
  return Object.keys(style).length > 0 ? <span style={css(style)}>{content}</span> : content;
}

/** A program's text, with its colours, links and matches. */
export function LogText({ text, matcher }: { text: string; matcher?: RegExp }) {
  return <>{toPieces(text, matcher).map(draw)}</>;
}
