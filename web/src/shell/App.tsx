import { Bug, X } from "lucide-preact";
import { useErrorBoundary } from "preact/hooks";
import { connection, frozenAt, outline } from "../daemon/state";
import { Graph } from "../graph/Graph";
import { dismiss, messageOf, notices } from "../lib/effects";
import { classes } from "../lib/format";
import { path, resourceOf } from "../lib/router";
import { Objects } from "../objects/Objects";
import { Overview } from "../overview/Overview";
import { ResourcePage } from "../resource/ResourcePage";
import { Timeline } from "../timeline/Timeline";
import { Empty, IconButton } from "../ui/controls";
import { openDialog } from "../ui/Dialog";
import { Gate, type SignIn } from "./Gate";
import { pageAt } from "./pages";
import { TopBar } from "./TopBar";

export function App({ signIn }: { signIn: SignIn }) {
  if (!outline.value || connection.value === "locked") return <Gate signIn={signIn} />;
  return (
    <>
      <button type="button" class="skip primary" onClick={() => document.querySelector("main")?.focus()}>
        Skip to the content
      </button>
      <TopBar />
      <Banners />
      <main tabIndex={-1}>
        <Page key={pageAt(path.value)} />
      </main>
      <Overlays />
    </>
  );
}

function Page() {
  const [error, retry] = useErrorBoundary() as [unknown, () => void];
  if (error) {
    return (
      <Empty icon={Bug} title="This view could not be drawn">
        <p>{messageOf(error)}</p>
        <button type="button" onClick={retry}>
          Try again
        </button>
      </Empty>
    );
  }
  const page = pageAt(path.value);
  if (page === "Logs") return <ResourcePage name={resourceOf(path.value) ?? ""} />;
  const View = { Overview, Graph, Timeline, Objects }[page];
  return <View />;
}

function Banners() {
  return (
    <div role="status">
      {connection.value === "lost" && (
        <p class="banner warn">
          <b>Disconnected.</b> This is what joust last said. The page catches up as soon as it answers again.
        </p>
      )}
      {frozenAt.value !== undefined && (
        <p class="banner">
          <b>Snapshot</b> taken on {new Date(frozenAt.value).toLocaleString()}. Nothing here is live.
        </p>
      )}
      {outline.value?.clusters.map(
        ({ name, context, error }) =>
          error && (
            <p key={name} class="banner bad">
              <b>Cannot reach {context ?? name}.</b> {error}
            </p>
          ),
      )}
    </div>
  );
}

function Overlays() {
  return (
    <>
      <div class="notices" role="status">
        {notices.value.map((notice) => (
          <div key={notice.text} class={classes("notice", notice.failed && "bad")}>
            <p>{notice.text}</p>
            <IconButton icon={X} label="Dismiss" onClick={() => dismiss(notice)} />
          </div>
        ))}
      </div>
      {openDialog.value}
    </>
  );
}
