import { PanelRight, SearchX } from "lucide-preact";
import { useState } from "preact/hooks";
import { mainAction, ModeSwitch, StarButton } from "../buttons/ResourceControls";
import { UIButton } from "../buttons/UIButton";
import { ClusterPanel } from "../cluster/ClusterPanel";
import { canDisable, setEnabled, trigger } from "../daemon/actions";
import { hasHeldChanges, runtimeVerdict, typeName, updateVerdict } from "../daemon/describe";
import { stars } from "../daemon/marks";
import { canAct, connection, resourcesByName } from "../daemon/state";
import { classes } from "../lib/format";
import { useKeys } from "../lib/hooks";
import { allResources, starredResources } from "../lib/router";
import { LogPane } from "../logs/LogPane";
import { LogText } from "../logs/LogText";
import { Replicas } from "../overview/Row";
import { Empty, IconButton } from "../ui/controls";
import { Endpoint, Link } from "../ui/Link";
import { Status } from "../ui/Status";
import type { Resource } from "../wire.gen";
import { Chat } from "./Chat";
import { Details } from "./Details";
import { Sidebar } from "./Sidebar";

export function ResourcePage({ name }: { name: string }) {
  return (
    <div class="resource-page">
      <Sidebar current={name} />
      <Content name={name} />
    </div>
  );
}

function Content({ name }: { name: string }) {
  const resource = resourcesByName.value.get(name);
  if (resource) return <OneResource resource={resource} />;
  const chosen = name === starredResources ? stars.items.value : [];
  if (name !== allResources && chosen.length === 0) {
    return (
      <Empty icon={SearchX} title={name === starredResources ? "Nothing is starred" : `There is no resource called ${name}`}>
        <Link to="/overview">See all resources</Link>
      </Empty>
    );
  }
  return (
    <div class="resource">
      <header>
        <h1>{chosen.length > 0 ? "Starred logs" : "All logs"}</h1>
      </header>
      <div class="panes">
        <LogPane name={name} resources={chosen} pods={[]} />
      </div>
    </div>
  );
}

function OneResource({ resource }: { resource: Resource }) {
  const { name, status } = resource;
  // A wide page shows the details beside the log until this is set; a narrow one shows them in its place.
  const [swapped, setSwapped] = useState(false);
  const { verb, icon: Icon, run } = mainAction(resource);
  useKeys({ r: canAct.value ? () => trigger(resource) : undefined, s: () => stars.toggle(name), d: () => setSwapped(!swapped) });
  return (
    <div class="resource">
      <header>
        <h1 class="clip">{name}</h1>
        <StarButton name={name} starred={stars.items.value.includes(name)} />
        <span class="chip">{typeName(resource)}</span>
        <Status verdict={updateVerdict(resource)} />
        <Status verdict={runtimeVerdict(resource)} />
        <Replicas resource={resource} />
        <div class="controls">
          <ModeSwitch resource={resource} />
          {canDisable(resource) && !status.disabled && (
            <button type="button" disabled={!canAct.value} onClick={() => void setEnabled(false, resource)}>
              Disable
            </button>
          )}
          <button type="button" class="primary" disabled={!canAct.value} onClick={() => void run()}>
            <Icon /> {verb}
          </button>
          <IconButton icon={PanelRight} label="Show or hide the details" onClick={() => setSwapped(!swapped)} />
        </div>
        {(resource.description || status.links || resource.buttons.length > 0) && (
          <div class="extras">
            {resource.description && <p class="muted">{resource.description}</p>}
            {status.links?.map((link) => (
              <Endpoint key={link.url} link={link} />
            ))}
            {resource.buttons.map((button) => (
              <UIButton key={button.name} button={button} />
            ))}
          </div>
        )}
      </header>
      {status.failure && (
        <p class="banner bad cause" role="alert" tabIndex={0}>
          <LogText text={status.failure.message} />
        </p>
      )}
      {hasHeldChanges(resource) && <p class="banner">There are changes that wait for a trigger.</p>}
      <div class={classes("panes", swapped && "swapped")}>
        <div class="column">
          {resource.localCluster && <ClusterPanel cluster={resource.localCluster} />}
          <LogPane name={name} resources={[name]} pods={resource.pods} />
        </div>
        <Details resource={resource} />
      </div>
      {resource.model && connection.value !== "snapshot" && <Chat key={resource.model} model={resource.model} />}
    </div>
  );
}
