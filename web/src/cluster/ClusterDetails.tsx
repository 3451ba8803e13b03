/** A cluster's part of the details: how to reach it, what will be done, and what was. */
import { Copy } from "lucide-preact";
import { copy } from "../lib/effects";
import { clock, duration } from "../lib/format";
import { IconButton } from "../ui/controls";
import { Section } from "../ui/Section";
import { HealthIcon } from "../ui/Status";
import { Ago } from "../ui/Time";
import type { LocalCluster, PastTask } from "../wire.gen";

/** The facts that are pasted elsewhere. */
const isAddress = (value: string) => /[/\\:]/.test(value);

export function ClusterDetails({ cluster: { phase, facts, plan, previous, autoscaler } }: { cluster: LocalCluster }) {
  const { notes = [], decisions = [] } = autoscaler ?? {};
  return (
    <>
      <Section title="Kubernetes">
        {[{ name: "Phase", value: phase }, ...facts].map(({ name, value }) => (
          <li key={name} class="fact one-line">
            <span class="muted">{name}</span>
            <span class="clip" title={value}>
              {value}
            </span>
            {isAddress(value) && <IconButton icon={Copy} label={`Copy ${value}`} onClick={() => copy(value, value)} />}
          </li>
        ))}
      </Section>
      <Section title="Planned">
        {plan.map(({ description, stages }, i) => (
          <li key={i} class="event">
            <b>{description}</b>
            <p>{stages.map(({ name }) => name).join(", ")}</p>
          </li>
        ))}
      </Section>
      <Section title="Autoscaler">
        {[
          ...notes.map(({ text }) => (
            <li key={text} class="note plain">
              {text}
            </li>
          )),
          ...decisions.map(({ time, action, pool, reason }) => (
            <li key={time + reason} class="event">
              <b>
                {action} {pool}
              </b>{" "}
              <Ago time={time} />
              <p>{reason}</p>
            </li>
          )),
        ]}
      </Section>
      <Section title="Last tasks">
        {previous.map((task) => (
          <PastTaskRow key={task.startedAt} task={task} />
        ))}
      </Section>
    </>
  );
}

function PastTaskRow({ task: { description, health, startedAt, finishedAt, stage, error } }: { task: PastTask }) {
  return (
    <li class="past-task">
      <HealthIcon health={health} named />
      <time class="muted">{clock(startedAt)}</time>
      <span>{description}</span>
      <span class="took">{duration(Date.parse(finishedAt) - Date.parse(startedAt))}</span>
      {error && (
        <p class="note bad">
          {stage && `In ${stage}: `}
          {error}
        </p>
      )}
    </li>
  );
}
