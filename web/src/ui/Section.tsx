import type { ComponentChildren } from "preact";

/** A titled list, which is left out when it is empty. */
export function Section({ title, children }: { title: string; children: ComponentChildren[] }) {
  return children.length === 0 ? null : (
    <section aria-label={title}>
      <h2 class="caption">{title}</h2>
      <ul>{children}</ul>
    </section>
  );
}
