import { Search, type LucideIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import { classes } from "../lib/format";
import { useKeys } from "../lib/hooks";

interface IconButtonProps {
  icon: LucideIcon;
  label: string;
  onClick: () => unknown;
  /** Makes it a toggle. */
  pressed?: boolean;
  disabled?: boolean;
  class?: string | false;
}

export function IconButton({ icon: Icon, label, onClick, pressed, disabled, class: extra }: IconButtonProps) {
  return (
    <button
      type="button"
      class={classes("icon", extra)}
      title={label}
      aria-label={label}
      aria-pressed={pressed}
      disabled={disabled}
      onClick={onClick}
    >
      <Icon />
    </button>
  );
}

interface SearchProps {
  label: string;
  value: string;
  onInput: (value: string) => void;
  onEnter?: (backward: boolean) => void;
  /** Whether / leads here. */
  main?: boolean;
  children?: ComponentChildren;
}

export function SearchBox({ label, value, onInput, onEnter, main = true, children }: SearchProps) {
  const input = useRef<HTMLInputElement>(null);
  useKeys({ "/": main ? () => input.current?.select() : undefined });
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key === "Enter") onEnter?.(event.shiftKey);
    if (event.key === "Escape") input.current?.blur();
  };
  return (
    <div class="search">
      <Search />
      <input
        ref={input}
        type="text"
        role="searchbox"
        aria-label={label}
        placeholder={label}
        spellcheck={false}
        autocomplete="off"
        value={value}
        onInput={(event) => onInput(event.currentTarget.value)}
        onKeyDown={onKeyDown}
      />
      {children}
    </div>
  );
}

export function Empty({ icon: Icon, title, children }: { icon: LucideIcon; title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <span class="badge">
        <Icon />
      </span>
      <h2>{title}</h2>
      {children}
    </div>
  );
}
