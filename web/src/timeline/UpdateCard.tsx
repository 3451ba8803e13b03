import { useState } from "preact/hooks";
import { outline } from "../daemon/state";
import { clock, count, duration, relativePath } from "../lib/format";
import { memo } from "../lib/hooks";
import { resourcePath } from "../lib/router";
import { LogText } from "../logs/LogText";
import { Link } from "../ui/Link";
import { HealthIcon } from "../ui/Status";
import { now } from "../ui/Time";
import type { Health, Update } from "../wire.gen";
import { headline, lengthOf, phasesOf, type Phase } from "./phases";

const methods = { full: "A full update", sync: "Synced into the running containers", resume: "Found done by an earlier run" };

function healthOf(update: Update): Health {
  if (!update.finishedAt) return "updating";
  if (update.superseded) return "idle";
  return update.error ? "error" : "ok";
}

function Bar({ phases, scale }: { phases: Phase[]; scale: number }) {
  const percent = (ms: number) => `${(100 * ms) / Math.max(1, scale)}%`;
  return (
    <span class="track">
      {phases.map(({ name, kind, from, to }, i) => (
        <span
          key={i}
          class={kind}
          title={`${name}: ${duration(to - from)}`}
          style={{ left: percent(from), width: percent(to - from) }}
        />
      ))}
    </span>
  );
}

interface Props {
  resource: string;
  update: Update;
  /** The milliseconds that a whole bar stands for, in a list of several resources' updates. */
  scale?: number;
}

/** One update as a bar, which unfolds into its steps and its causes. */
export const UpdateCard = memo(({ resource, update, scale }: Props) => {
  const [open, setOpen] = useState(false);
  const phases = phasesOf(update, now);
  const length = lengthOf(phases);
  return (
    <details class="update-card" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <HealthIcon health={healthOf(update)} named />
        <time class="muted">{update.startedAt && clock(update.startedAt)}</time>
        {scale !== undefined && <b class="clip">{resource}</b>}
        <span class="clip headline">{headline(update)}</span>
        <Bar phases={phases} scale={Math.max(length, scale ?? 0)} />
        <span class="took">{duration(length)}</span>
      </summary>
      {open && (
        <div class="unfolded">
          <Why resource={resource} update={update} />
          <ol aria-label="Steps">
            {phases.map((phase, i) => (
              <li key={i}>
                <span class="clip" title={phase.name}>
                  {phase.name}
                </span>
                <Bar phases={[phase]} scale={length} />
                <span class="took">{phase.kind === "skipped" ? "skipped" : duration(phase.to - phase.from)}</span>
              </li>
            ))}
          </ol>
        </div>
      )}
    </details>
  );
});

function Why({ resource, update }: Props) {
  const { files = [], fileCount = 0, details = [] } = update.change;
  const tiltfile = outline.value?.project.tiltfile ?? "";
  return (
    <div class="why">
      <p>
        {methods[update.method]}
        {update.whyNotSync && `, because ${update.whyNotSync}`}.{update.superseded && " A later change stopped it."}{" "}
        <Link to={resourcePath(resource, { span: update.spanID })}>Its log</Link>
      </p>
      {[...files.map((file) => relativePath(file, tiltfile)), ...details].map((cause) => (
        <code key={cause}>{cause}</code>
      ))}
      {fileCount > files.length && <p class="muted">and {count(fileCount - files.length, "more file")}</p>}
      {update.error && (
        <p class="note bad">
          <LogText text={update.error} />
        </p>
      )}
      {update.warnings?.map((warning) => (
        <p key={warning} class="note warn">
          {warning}
        </p>
      ))}
    </div>
  );
}
