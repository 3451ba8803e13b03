import { Workflow } from "lucide-preact";
import { useMemo, useState } from "preact/hooks";
import { summary } from "../daemon/describe";
import { resources, resourcesByName } from "../daemon/state";
import { classes } from "../lib/format";
import { memo, useGrowing } from "../lib/hooks";
import { resourcePath } from "../lib/router";
import { Empty } from "../ui/controls";
import { Link } from "../ui/Link";
import { HealthIcon } from "../ui/Status";
import type { Resource } from "../wire.gen";
import { edgePath, layOut, nodeSize, type Edge, type Point } from "./layout";

interface NodeProps {
  resource: Resource;
  place?: Point;
  point?: (name: string | undefined) => void;
}

const Node = memo(({ resource, place, point }: NodeProps) => {
  const { name, health, dependsOn } = resource;
  const [enter, leave] = [() => point?.(name), () => point?.(undefined)];
  const style = {
    width: `${nodeSize.width}px`,
    height: `${nodeSize.height}px`,
    ...(place && { left: `${place.x}px`, top: `${place.y}px` }),
  };
  return (
    <Link
      to={resourcePath(name)}
      class={`node ${health}`}
      style={style}
      title={summary(resource)}
      onMouseEnter={enter}
      onMouseLeave={leave}
      onFocus={enter}
      onBlur={leave}
    >
      <HealthIcon health={health} />
      <b class="clip">{name}</b>
      <span class="clip muted">{summary(resource)}</span>
      {dependsOn.length > 0 && <span class="hidden">Needs {dependsOn.join(", ")}</span>}
    </Link>
  );
});

/** The edges on the ways to and from a resource. */
function lineage(edges: readonly Edge[], name: string): Set<Edge> {
  const found = new Set<Edge>();
  for (const [near, far] of [
    ["from", "to"],
    ["to", "from"],
  ] as const) {
    const reached = new Set([name]);
    for (const current of reached) {
      for (const edge of edges.filter((candidate) => candidate[near] === current)) {
        found.add(edge);
        reached.add(edge[far]);
      }
    }
  }
  return found;
}

function edgeState({ from, to }: Edge): "clear" | "blocking" | "broken" {
  if (!resourcesByName.value.get(to)?.status.waiting?.on?.includes(from)) return "clear";
  return resourcesByName.value.get(from)?.health === "error" ? "broken" : "blocking";
}

const legend = { clear: "Is needed by", blocking: "Holds up", broken: "Fails and holds up" };

export function Graph() {
  const nodes = resources.value.map(({ name, dependsOn }) => ({ name, needs: dependsOn }));
  const { places, edges, width, height } = useMemo(() => layOut(nodes), [JSON.stringify(nodes)]);
  const [pointed, point] = useState<string>();
  const related = pointed === undefined ? undefined : lineage(edges, pointed);
  const drawn = resources.value.slice(0, useGrowing(nodes.length));
  const loose = drawn.filter(({ name }) => !places.has(name));
  return (
    <div class="page graph">
      <div class="bar">
        <h1>What blocks what</h1>
        <ul class="legend">
          {Object.entries(legend).map(([state, label]) => (
            <li key={state}>
              <svg width="28" height="6" aria-hidden="true">
                <path class={`edge ${state}`} d="M0,3H28" />
              </svg>
              {label}
            </li>
          ))}
        </ul>
      </div>
      <div class="card canvas">
        {edges.length === 0 ? (
          <Empty icon={Workflow} title="No resource needs another">
            <p>
              Give one <code>resource_deps=['other']</code> and it appears here.
            </p>
          </Empty>
        ) : (
          <div class="drawing" style={{ width: `${width}px`, height: `${height}px` }}>
            <svg width={width} height={height} aria-hidden="true">
              {edges.map((edge) => (
                <path
                  key={`${edge.from} ${edge.to}`}
                  class={classes("edge", edgeState(edge), related && (related.has(edge) ? "related" : "faded"))}
                  data-from={edge.from}
                  data-to={edge.to}
                  d={`${edgePath(edge.points)} m-7,-4 l6,4 l-6,4`}
                />
              ))}
            </svg>
            {drawn.map(
              (resource) =>
                places.has(resource.name) && (
                  <Node key={resource.name} resource={resource} place={places.get(resource.name)} point={point} />
                ),
            )}
          </div>
        )}
      </div>
      {loose.length > 0 && <h2 class="caption">Independent</h2>}
      <div class="loose">
        {loose.map((resource) => (
          <Node key={resource.name} resource={resource} />
        ))}
      </div>
    </div>
  );
}
