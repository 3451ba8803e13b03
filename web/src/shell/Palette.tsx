import { Search } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { mainAction } from "../buttons/ResourceControls";
import { press } from "../buttons/UIButton";
import { canDisable, setEnabled } from "../daemon/actions";
import { summary } from "../daemon/describe";
import { canAct, outline, resources } from "../daemon/state";
import { theme } from "../lib/prefs";
import { navigate, resourcePath } from "../lib/router";
import { closeDialog, Dialog, showDialog } from "../ui/Dialog";
import { HealthIcon } from "../ui/Status";
import type { Button, Resource } from "../wire.gen";
import { ArgsDialog, HelpDialog, SnapshotDialog } from "./dialogs";
import { pages } from "./pages";
import { rank } from "./rank";

interface Command {
  title: string;
  hint: string;
  icon?: ComponentChildren;
  run: () => unknown;
}

const mostShown = 50;

const buttonCommands = (buttons: Button[], hint: string): Command[] =>
  buttons.filter(({ spec }) => !spec.disabled).map((button) => ({ title: button.spec.text, hint, run: () => press(button) }));

function actionsOn(resource: Resource): Command[] {
  const { verb, icon: Icon, run } = mainAction(resource);
  const actions: Command[] = [{ title: `${verb} ${resource.name}`, hint: "Action", icon: <Icon />, run }];
  if (canDisable(resource) && !resource.status.disabled)
    actions.push({ title: `Disable ${resource.name}`, hint: "Action", run: () => setEnabled(false, resource) });
  return [...actions, ...buttonCommands(resource.buttons, `Button of ${resource.name}`)];
}

function commands(): Command[] {
  const looking: Command[] = [
    ...resources.value.map((r) => ({
      title: r.name,
      hint: summary(r),
      icon: <HealthIcon health={r.health} />,
      run: () => navigate(resourcePath(r.name)),
    })),
    ...pages().map(({ title, to, icon: Icon }) => ({ title, hint: "Page", icon: <Icon />, run: () => navigate(to) })),
    ...(["light", "dark", "system"] as const).map((name) => ({
      title: `Use the ${name} theme`,
      hint: "Setting",
      run: () => (theme.value = name),
    })),
    { title: "Keyboard shortcuts", hint: "Help", run: () => showDialog(<HelpDialog />) },
  ];
  if (!canAct.value) return looking;
  return [
    ...looking,
    { title: "Edit the Tiltfile's arguments", hint: "Action", run: () => showDialog(<ArgsDialog />) },
    ...(outline.value?.project.noSnapshots
      ? []
      : [{ title: "Save a snapshot", hint: "Action", run: () => showDialog(<SnapshotDialog />) }]),
    ...buttonCommands(outline.value?.buttons ?? [], "Button"),
    ...resources.value.flatMap(actionsOn),
  ];
}

export function Palette() {
  // The list holds still while it is open, so that Enter runs what the user saw.
  const [all] = useState(commands);
  const [{ query, chosen }, setChoice] = useState({ query: "", chosen: 0 });
  const found = rank(all, query).slice(0, mostShown);
  const run = (command: Command | undefined) => {
    if (!command) return;
    closeDialog();
    command.run();
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) setChoice({ query, chosen: (chosen + step + found.length) % Math.max(1, found.length) });
    else if (event.key === "Enter") run(found[chosen]);
    else return;
    event.preventDefault();
  };
  useLayoutEffect(() => {
    document.getElementById(`command-${chosen}`)?.scrollIntoView({ block: "nearest" });
  }, [chosen, query]);
  return (
    <Dialog title="Command palette" bare>
      <div class="palette-input">
        <Search />
        <input
          type="text"
          role="combobox"
          aria-label="Command"
          aria-expanded={found.length > 0}
          aria-controls="commands"
          aria-activedescendant={found[chosen] && `command-${chosen}`}
          placeholder="Go to a resource, or run a command"
          spellcheck={false}
          value={query}
          onInput={(event) => setChoice({ query: event.currentTarget.value, chosen: 0 })}
          onKeyDown={onKeyDown}
        />
      </div>
      <ul id="commands" role="listbox" aria-label="Commands" tabIndex={0} hidden={found.length === 0} onKeyDown={onKeyDown}>
        {found.map((command, i) => (
          <li key={i} id={`command-${i}`} role="option" aria-selected={i === chosen} onClick={() => run(command)}>
            <span class="slot">{command.icon}</span>
            <span class="clip">{command.title}</span>
            <span class="clip muted">{command.hint}</span>
          </li>
        ))}
      </ul>
      {found.length === 0 && <p class="muted no-command">Nothing matches.</p>}
    </Dialog>
  );
}
