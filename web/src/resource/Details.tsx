import { Copy } from "lucide-preact";
import { ClusterDetails } from "../cluster/ClusterDetails";
import { untoldRefusals } from "../cluster/describe";
import { containerVerdict, podVerdict, warningsOf } from "../daemon/describe";
import { connection, resources, resourcesByName } from "../daemon/state";
import { copy } from "../lib/effects";
import { classes } from "../lib/format";
import { resourcePath, withParams } from "../lib/router";
import { UpdateCard } from "../timeline/UpdateCard";
import { updatesOf } from "../timeline/phases";
import { IconButton } from "../ui/controls";
import { Endpoint, Link } from "../ui/Link";
import { Section } from "../ui/Section";
import { HealthIcon, Status } from "../ui/Status";
import { Ago } from "../ui/Time";
import type { Container, Pod, Resource } from "../wire.gen";

const mostEvents = 12;
const mostRelatives = 30;

export function Details({ resource }: { resource: Resource }) {
  const { name, pods, status } = resource;
  const events = pods
    .flatMap((pod) => (pod.events ?? []).map((event) => ({ ...event, pod: pod.name })))
    .reverse()
    .sort((a, b) => (b.time ?? "").localeCompare(a.time ?? ""));
  const facts = [...Object.entries(resource.tags ?? {})];
  if (resource.labels.length > 0) facts.push(["Labels", resource.labels.join(", ")]);
  if (resource.cluster) facts.push(["Cluster", resource.cluster]);
  if (status.pid) facts.push(["Process", String(status.pid)]);
  if (resource.hasLiveUpdate) facts.push(["Live update", "on"]);
  return (
    <aside class="details" aria-label="Details" tabIndex={0}>
      <Section title="Refused">
        {untoldRefusals(resource).map((refusal) => (
          <li key={refusal} class="note bad">
            {refusal}
          </li>
        ))}
      </Section>
      <Section title="Warnings">
        {warningsOf(resource).map((warning) => (
          <li key={warning} class="note warn">
            {warning}
          </li>
        ))}
      </Section>
      {resource.localCluster && <ClusterDetails cluster={resource.localCluster} />}
      <Section title="Autoscaler">
        {(resource.scaling ?? []).map(({ text }) => (
          <li key={text} class="note warn">
            {text}
          </li>
        ))}
      </Section>
      <Section title={resource.type === "compose" ? "Container" : "Pods"}>
        {pods.map((pod) => (
          <PodCard key={pod.name} resource={name} pod={pod} />
        ))}
      </Section>
      <Section title="Port forwards">
        {resource.forwards.map(({ host, localPort, containerPort, error }) => (
          <li key={`${host}:${localPort}`} class="forward">
            <Endpoint link={{ url: `http://${host.includes(":") ? `[${host}]` : host}:${localPort}` }} />
            <span class="muted">to port {containerPort}</span>
            {error && <p class="note bad">{error}</p>}
          </li>
        ))}
      </Section>
      <Section title="Updates">
        {updatesOf(resource).map((update) => (
          <li key={update.spanID}>
            <UpdateCard resource={name} update={update} />
          </li>
        ))}
      </Section>
      <Relatives title="Needs" relatives={resource.dependsOn.flatMap((other) => resourcesByName.value.get(other) ?? [])} />
      <Relatives title="Needed by" relatives={resources.value.filter(({ dependsOn }) => dependsOn.includes(name))} />
      <Section title="Events">
        {events.slice(0, mostEvents).map((event, i) => (
          <li key={i} class={classes("event", event.type === "Warning" && "warn")} title={event.pod}>
            <b>{event.reason}</b> <Ago time={event.time} />
            <p>{event.message}</p>
          </li>
        ))}
      </Section>
      <Section title="About">
        {facts.map(([key, value]) => (
          <li key={key} class="fact">
            <span class="muted">{key}</span> <span>{value}</span>
          </li>
        ))}
      </Section>
      {connection.value !== "snapshot" && <Link to={withParams("/objects", { kind: "Resource", name })}>Its API object</Link>}
    </aside>
  );
}

function Relatives({ title, relatives }: { title: string; relatives: Resource[] }) {
  const items = relatives.slice(0, mostRelatives).map(({ name, health }) => (
    <li key={name} class="relative">
      <Link to={resourcePath(name)}>
        <HealthIcon health={health} named /> {name}
      </Link>
    </li>
  ));
  if (relatives.length > mostRelatives) items.push(<li class="muted">and {relatives.length - mostRelatives} more</li>);
  return <Section title={title}>{items}</Section>;
}

function PodCard({ resource, pod }: { resource: string; pod: Pod }) {
  const row = (container: Container, init: boolean) => (
    <li key={container.name} title={container.image}>
      <Link class="clip" to={resourcePath(resource, { pod: pod.name, container: container.name })}>
        {container.name}
      </Link>
      {init && <span class="chip">init</span>}
      <Status verdict={containerVerdict(container)} />
    </li>
  );
  return (
    <li class="pod" aria-label={`Pod ${pod.name}`}>
      <header>
        <Link class="clip" to={resourcePath(resource, { pod: pod.name })} title="Show only this pod's log">
          {pod.name}
        </Link>
        <IconButton icon={Copy} label={`Copy the name ${pod.name}`} onClick={() => copy(pod.name, "the pod's name")} />
        <Status verdict={podVerdict(pod)} />
      </header>
      <p class="muted">
        <Ago time={pod.createdAt} />
        {pod.node && ` on ${pod.node}`}
        {pod.superseded && ", from an earlier deploy"}
      </p>
      {pod.errors?.map((error) => (
        <p key={error} class="note bad">
          {error}
        </p>
      ))}
      <ul>
        {pod.initContainers?.map((container) => row(container, true))}
        {pod.containers?.map((container) => row(container, false))}
      </ul>
    </li>
  );
}
