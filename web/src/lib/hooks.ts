import { Component, h, type ComponentChildren, type ComponentType, type FunctionComponent } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { letterKeys } from "./prefs";

/** Renders only when a prop, or a signal that it reads, has changed. */
export function memo<Props extends object>(view: (props: Props) => ComponentChildren): ComponentType<Props> {
  return class extends Component<Props> {
    override shouldComponentUpdate(next: Props) {
      return (Object.keys(next) as (keyof Props)[]).some((key) => next[key] !== this.props[key]);
    }
    render(props: Props) {
      return h(view as FunctionComponent<Props>, props);
    }
  };
}

const itemsPerFrame = 30;

/** How many of a long list to draw. It grows frame by frame, so that no one render holds the page up. */
export function useGrowing(total: number): number {
  const [shown, setShown] = useState(itemsPerFrame);
  useEffect(() => {
    const wanted = Math.max(itemsPerFrame, Math.min(total, shown + itemsPerFrame));
    const timer = setTimeout(() => setShown(wanted));
    return () => clearTimeout(timer);
  }, [shown, total]);
  return shown;
}

/** Binds keys, named as in KeyboardEvent.key or as "mod+KEY" for Ctrl or ⌘, while the component is shown. */
export function useKeys(bindings: Record<string, (() => unknown) | undefined>): void {
  const latest = useRef(bindings);
  latest.current = bindings;
  useLayoutEffect(() => {
    const onKey = (event: KeyboardEvent) => {
      const modified = event.ctrlKey || event.metaKey;
      const action = latest.current[modified ? `mod+${event.key}` : event.key];
      const typing = event.target instanceof Element && event.target.matches("input:not([type=checkbox]), textarea, select");
      const allowed = modified ? !typing || event.key.length === 1 : !typing && letterKeys.value;
      if (!action || !allowed || event.altKey || document.querySelector("dialog[open]")) return;
      event.preventDefault();
      action();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
}
