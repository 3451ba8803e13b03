/** A cluster as it is now, above its log: the task under way, the pools and the load balancers. */
import { useState } from "preact/hooks";
import { resources } from "../daemon/state";
import { count } from "../lib/format";
import { HealthIcon, Status } from "../ui/Status";
import { Ago } from "../ui/Time";
import type { ClusterNode, Health, LoadBalancer, LocalCluster, Pool, Role, Task } from "../wire.gen";
import { backendVerdict, resourcesByNode, stageNames } from "./describe";

/** How many of a card's nodes are listed until all are asked for. */
const firstNodes = 4;

export function ClusterPanel({ cluster: { task, waiting, pools, loadBalancers } }: { cluster: LocalCluster }) {
  if (!task && !waiting && pools.length + loadBalancers.length === 0) return null;
  const running = resourcesByNode(resources.value);
  return (
    <section class="cluster-panel" aria-label="Cluster" tabIndex={0}>
      {waiting && <p class="note warn">{waiting}</p>}
      {task && <RunningTask task={task} />}
      <div class="cards">
        {pools.map((pool) => (
          <PoolCard key={`${pool.name} ${String(pool.control)}`} pool={pool} running={running} />
        ))}
        {loadBalancers.map((balancer) => (
          <BalancerCard key={balancer.name} balancer={balancer} />
        ))}
      </div>
    </section>
  );
}

function RunningTask({ task: { description, stages, step, attempt = 1, startedAt, onHold } }: { task: Task }) {
  return (
    <article class="card task" aria-label="Task under way">
      <header>
        <h2>{description}</h2>
        {attempt > 1 && <span class="chip warn">attempt {attempt}</span>}
        {startedAt && (
          <span class="muted aside">
            started <Ago time={startedAt} />
          </span>
        )}
      </header>
      <ol class="stages">
        {stages.map(({ name, health, steps }) => {
          const current = health === "updating";
          return (
            <li key={name} class={health} aria-current={current && "step"} title={steps.join("\n")}>
              <HealthIcon health={health} />
              <b>{name}</b>
              <span class="hidden">{stageNames[health]}</span>
              <span class="muted clip">{current && step ? step : steps.join(", ")}</span>
            </li>
          );
        })}
      </ol>
      {onHold && <p class="muted">On hold: {onHold}</p>}
    </article>
  );
}

/** A square for each of many, which the words beside it count. */
function Tiles({ items }: { items: { health: Health; title: string }[] }) {
  return (
    <div class="tiles" aria-hidden="true">
      {items.map(({ health, title }, i) => (
        <span key={i} class={health} title={title} />
      ))}
    </div>
  );
}

function PoolCard({ pool, running }: { pool: Pool; running: ReadonlyMap<string, string[]> }) {
  const { name, nodes, ready, target, health, remarks } = pool;
  const [all, setAll] = useState(false);
  const many = nodes.length > firstNodes;
  return (
    <article class="card" aria-label={`Pool ${name}`}>
      <header>
        <h2 class="clip">{name}</h2>
        {remarks.map((remark) => (
          <span key={remark} class="chip">
            {remark}
          </span>
        ))}
        <span class="aside">
          <Status verdict={{ health, text: `${ready}/${target} ready` }} />
        </span>
      </header>
      {many && <Tiles items={nodes.map((node) => ({ health: node.health, title: `${node.name}: ${node.state}` }))} />}
      <ul>
        {(all ? nodes : nodes.slice(0, firstNodes)).map((node) => (
          <NodeRow key={node.name} node={node} running={running.get(node.name) ?? []} />
        ))}
      </ul>
      {nodes.length === 0 && <p class="muted">No nodes now.</p>}
      {many && (
        <button type="button" class="quiet" aria-expanded={all} onClick={() => setAll(!all)}>
          {all ? "Show fewer" : `List all ${nodes.length} nodes`}
        </button>
      )}
    </article>
  );
}

function NodeRow({ node: { name, address, health, state, error }, running }: { node: ClusterNode; running: string[] }) {
  return (
    <li class="member">
      <span class="mono clip" title={address}>
        {name}
      </span>
      <span class="muted clip runs" title={running.join(", ")}>
        {running.join(", ")}
      </span>
      <Status verdict={{ health, text: state }} />
      {error && <p class="note bad">{error}</p>}
    </li>
  );
}

function BalancerCard({ balancer: { name, hosts, roles } }: { balancer: LoadBalancer }) {
  return (
    <article class="card" aria-label={`Load balancer ${name}`}>
      <header>
        <h2 class="clip">{name}</h2>
        <span class="chip">load balancer</span>
      </header>
      {roles.map((role) => (
        <RoleRow key={role.name} role={role} />
      ))}
      {roles.length === 0 && <p class="muted">No port is open at {hosts[0]}.</p>}
      {hosts.length > 1 && <p class="muted">Also {hosts.slice(1).join(", ")}</p>}
    </article>
  );
}

function RoleRow({ role }: { role: Role }) {
  const { name, protocol, address, targetPort, backends, healthy } = role;
  const [all, setAll] = useState(false);
  const shown = all ? backends : backends.slice(0, Math.min(firstNodes, backends.length - healthy));
  return (
    <div class="role" role="group" aria-label={`Role ${name}`}>
      <p class="mono">{address}</p>
      <p class="member">
        <span class="muted clip runs">
          {name}: {protocol.toUpperCase()} to port {targetPort}
        </span>
        <button type="button" class="quiet" aria-expanded={all} disabled={backends.length === 0} onClick={() => setAll(!all)}>
          <Status verdict={backendVerdict(role)} />
        </button>
      </p>
      <ul>
        {shown.map((backend) => (
          <li key={backend.node} class="member backend">
            <span class="mono clip">{backend.node}</span>
            <span class="muted clip runs" title={`${count(backend.connections, "connection")} so far`}>
              {backend.connections} conn.
            </span>
            <Status verdict={backend.healthy ? { health: "ok", text: "Healthy" } : { health: "error", text: "No answer" }} />
          </li>
        ))}
      </ul>
    </div>
  );
}
