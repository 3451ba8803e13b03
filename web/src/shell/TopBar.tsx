import { Camera, CircleQuestionMark, Moon, Search, Server, SlidersHorizontal, Sun, SunMoon } from "lucide-preact";
import { UIButton } from "../buttons/UIButton";
import { healthNames } from "../daemon/describe";
import { canAct, healthCounts, outline } from "../daemon/state";
import { classes } from "../lib/format";
import { useKeys } from "../lib/hooks";
import { nextTheme, theme } from "../lib/prefs";
import { navigate, path, resourcePath } from "../lib/router";
import { IconButton } from "../ui/controls";
import { showDialog } from "../ui/Dialog";
import { Link } from "../ui/Link";
import { HealthIcon } from "../ui/Status";
import type { Cluster } from "../wire.gen";
import { ArgsDialog, HelpDialog, SnapshotDialog } from "./dialogs";
import { pageAt, pages } from "./pages";
import { Palette } from "./Palette";

export function Logo() {
  return (
    <svg class="logo" viewBox="0 0 32 32" role="img" aria-label="joust">
      <rect width="32" height="32" rx="8" />
      <path d="M26 6 15.2 21.2l-4.4-4.4zM8.3 15.7l8 8-1.3 1.3-8-8zM9.4 20.8l1.8 1.8-3.4 3.4L6 24.2z" />
    </svg>
  );
}

function HealthSummary() {
  const counts = healthCounts.value;
  return (
    <div class="summary" role="group" aria-label="Health">
      {(["error", "updating", "pending", "ok"] as const)
        .filter((health) => counts[health] > 0)
        .map((health) => (
          <Link key={health} to={`/overview?health=${health}`} title={healthNames[health]}>
            <HealthIcon health={health} named /> {counts[health]}
          </Link>
        ))}
    </div>
  );
}

function ClusterChip({ cluster: { name, context, namespace, version, error, local } }: { cluster: Cluster }) {
  const look = { class: classes("chip cluster", error && "bad"), title: error ?? version };
  const content = (
    <>
      <Server />
      <span class="clip">{[context ?? name, namespace].filter(Boolean).join(" / ")}</span>
    </>
  );
  return local ? (
    <Link to={resourcePath(local)} {...look}>
      {content}
    </Link>
  ) : (
    <span {...look}>{content}</span>
  );
}

export function TopBar() {
  const { project, clusters = [], buttons = [] } = outline.value ?? {};
  const openPalette = () => showDialog(<Palette />);
  const openHelp = () => showDialog(<HelpDialog />);
  useKeys({
    "mod+k": openPalette,
    ":": openPalette,
    "?": openHelp,
    ...Object.fromEntries(pages().map(({ to }, i) => [i + 1, () => navigate(to)])),
  });
  return (
    <header class="top">
      <Link to="/overview" class="brand" title={project?.tiltfile}>
        <Logo />
        <span class="clip">{project?.name}</span>
      </Link>
      <nav aria-label="Pages">
        {pages().map(({ title, to, icon: Icon }) => (
          <Link key={title} to={to} title={title} aria-current={pageAt(path.value) === title && "page"}>
            <Icon />
            <span>{title}</span>
          </Link>
        ))}
      </nav>
      <HealthSummary />
      {clusters.map((cluster) => (
        <ClusterChip key={cluster.name} cluster={cluster} />
      ))}
      {buttons.map((button) => (
        <UIButton key={button.name} button={button} />
      ))}
      <button type="button" class="find" title="Search and commands" onClick={openPalette}>
        <Search />
        <span class="hidden">Search and commands</span>
        <kbd>Ctrl K</kbd>
      </button>
      <div class="tools">
        <IconButton
          icon={SlidersHorizontal}
          label="Tiltfile arguments"
          disabled={!canAct.value}
          onClick={() => showDialog(<ArgsDialog />)}
        />
        {!project?.noSnapshots && (
          <IconButton
            icon={Camera}
            label="Save a snapshot"
            disabled={!canAct.value}
            onClick={() => showDialog(<SnapshotDialog />)}
          />
        )}
        <IconButton
          icon={{ system: SunMoon, light: Sun, dark: Moon }[theme.value]}
          label={`Theme: ${theme.value}`}
          onClick={nextTheme}
        />
        <IconButton icon={CircleQuestionMark} label="Keyboard shortcuts" onClick={openHelp} />
      </div>
    </header>
  );
}
