/** The controls that every resource has, in the overview and on its own page. */
import { CircleStop, Play, Power, RotateCw, Star } from "lucide-preact";
import { cancel, isManual, setEnabled, toggleTriggerMode, trigger } from "../daemon/actions";
import { hasHeldChanges } from "../daemon/describe";
import { stars } from "../daemon/marks";
import { canAct } from "../daemon/state";
import { IconButton } from "../ui/controls";
import type { Resource } from "../wire.gen";

/** The next step for a resource: to enable it, to stop its update or to start one. */
export function mainAction(resource: Resource) {
  if (resource.status.disabled) return { verb: "Enable", icon: Power, run: () => setEnabled(true, resource) };
  if (resource.status.current) return { verb: "Stop", icon: CircleStop, run: () => cancel(resource) };
  return { verb: "Trigger", icon: resource.health === "idle" ? Play : RotateCw, run: () => trigger(resource) };
}

export function MainButton({ resource }: { resource: Resource }) {
  const { verb, icon, run } = mainAction(resource);
  return (
    <IconButton
      icon={icon}
      label={`${verb} ${resource.name}`}
      class={hasHeldChanges(resource) && "primary"}
      disabled={!canAct.value}
      onClick={run}
    />
  );
}

export function ModeSwitch({ resource }: { resource: Resource }) {
  const manual = isManual(resource);
  const fixed = resource.type === "cluster";
  const [now, hint] = manual ? ["Manual", "Saves wait for a trigger"] : ["Auto", "Each save updates it"];
  return (
    <button
      type="button"
      class={`mode ${now.toLowerCase()}`}
      aria-label={`${now}: switch the trigger mode of ${resource.name}`}
      title={fixed ? "A cluster follows every edit." : `${hint}. Click to switch.`}
      disabled={!canAct.value || fixed || resource.status.disabled}
      onClick={() => void toggleTriggerMode(resource)}
    >
      {now}
    </button>
  );
}

export function StarButton({ name, starred }: { name: string; starred: boolean }) {
  return <IconButton icon={Star} class="star" label={`Star ${name}`} pressed={starred} onClick={() => stars.toggle(name)} />;
}
