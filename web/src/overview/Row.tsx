import { TriangleAlert } from "lucide-preact";
import { MainButton, ModeSwitch, StarButton } from "../buttons/ResourceControls";
import { UIButton } from "../buttons/UIButton";
import { hasHeldChanges, runtimeVerdict, typeName, updateVerdict, warningsOf } from "../daemon/describe";
import { classes, count } from "../lib/format";
import { memo } from "../lib/hooks";
import { resourcePath } from "../lib/router";
import { Endpoint, Link } from "../ui/Link";
import { Status } from "../ui/Status";
import { Ago } from "../ui/Time";
import type { Resource } from "../wire.gen";

interface Props {
  resource: Resource;
  selected: boolean;
  starred: boolean;
  select: (names: string[], on: boolean) => void;
}

export function Replicas({ resource: { status, localCluster } }: { resource: Resource }) {
  const { replicas = 0, readyReplicas = 0, restarts = 0, disabled } = status;
  if (disabled || localCluster) return null;
  return (
    <>
      {replicas > 0 && (
        <span
          class={classes("chip", readyReplicas < replicas && "warn")}
          title={`${readyReplicas} of ${count(replicas, "replica")} ready`}
        >
          {readyReplicas}/{replicas}
        </span>
      )}
      {restarts > 0 && <span class="chip warn">{count(restarts, "restart")}</span>}
    </>
  );
}

export const Row = memo(({ resource, selected, starred, select }: Props) => {
  const { name, status } = resource;
  const warnings = warningsOf(resource);
  return (
    <tr class={classes("row", resource.health, selected && "selected")} data-name={name}>
      <td class="pick">
        <input type="checkbox" aria-label={`Select ${name}`} checked={selected} onChange={() => select([name], !selected)} />
        <StarButton name={name} starred={starred} />
      </td>
      <th scope="row" class="name">
        <Link to={resourcePath(name)} class="clip" title={resource.description ?? name}>
          {name}
        </Link>
        <span class="type">{typeName(resource)}</span>
        {warnings.length > 0 && (
          <span class="chip warn" title={warnings.join("\n")}>
            <TriangleAlert role="img" aria-label="Warnings" /> {warnings.length}
          </span>
        )}
      </th>
      <td class="update">
        <Status verdict={updateVerdict(resource)} />
        {hasHeldChanges(resource) && <span class="chip accent">changed</span>}
      </td>
      <td class="runtime">
        <Status verdict={runtimeVerdict(resource)} />
        <Replicas resource={resource} />
      </td>
      <td class="extras">
        {status.links?.map((link) => (
          <Endpoint key={link.url} link={link} />
        ))}
        {resource.buttons.map((button) => (
          <UIButton key={button.name} button={button} />
        ))}
      </td>
      <td class="when">
        <Ago time={status.lastDeployTime} />
      </td>
      <td class="actions">
        <ModeSwitch resource={resource} />
        <MainButton resource={resource} />
      </td>
    </tr>
  );
});
