import { CircleCheck, CircleDashed, CircleMinus, CircleX, Clock3, LoaderCircle } from "lucide-preact";
import { healthNames, type Verdict } from "../daemon/describe";
import type { Health } from "../wire.gen";

const symbols = {
  error: CircleX,
  updating: LoaderCircle,
  pending: Clock3,
  ok: CircleCheck,
  idle: CircleDashed,
  disabled: CircleMinus,
};

/** Health by shape as well as colour. It has a name unless words beside it say the same. */
export function HealthIcon({ health, named = false }: { health: Health; named?: boolean }) {
  const Symbol = symbols[health];
  return <Symbol class={`health ${health}`} {...(named && { role: "img", "aria-label": healthNames[health] })} />;
}

export function Status({ verdict }: { verdict: Verdict | undefined }) {
  if (!verdict) return null;
  return (
    <span class={`status ${verdict.health}`} title={verdict.text}>
      <HealthIcon health={verdict.health} />
      <span class="clip">{verdict.text}</span>
    </span>
  );
}
