import { useState } from "preact/hooks";
import { click } from "../daemon/actions";
import { canAct } from "../daemon/state";
import { notify } from "../lib/effects";
import { FormDialog, showDialog } from "../ui/Dialog";
import type { Button, UIInputSpec } from "../wire.gen";
import { ButtonIcon } from "./icons";

type Values = Record<string, string>;

/** What was last typed for each button. It may be secret, so it is not stored. */
const lastValues = new Map<string, Values>();

const visibleInputs = (button: Button) => (button.spec.inputs ?? []).filter((input) => !input.hidden);

async function send(button: Button, values?: Values): Promise<boolean> {
  const worked = await click(button.name, values);
  if (worked) notify(`Pressed ${button.spec.text}`);
  return worked;
}

/** Presses a button, after asking for its inputs or for confirmation if it wants them. */
export function press(button: Button): void {
  if (button.spec.requiresConfirmation || visibleInputs(button).length > 0) showDialog(<ButtonDialog button={button} />);
  else void send(button);
}

export function UIButton({ button }: { button: Button }) {
  return (
    <button
      type="button"
      class="custom"
      title={button.spec.text}
      disabled={button.spec.disabled || !canAct.value}
      onClick={() => press(button)}
    >
      <ButtonIcon spec={button.spec} />
      <span class="clip">{button.spec.text}</span>
    </button>
  );
}

function startingValue(input: UIInputSpec, last: string | undefined): string {
  if (input.choice) return input.choice.choices?.find((choice) => choice === last) ?? input.choice.choices?.[0] ?? "";
  if (input.bool) return last ?? String(input.bool.defaultValue ?? false);
  return last ?? input.text?.defaultValue ?? "";
}

function ButtonDialog({ button }: { button: Button }) {
  const inputs = visibleInputs(button);
  const [values, setValues] = useState<Values>(() =>
    Object.fromEntries(inputs.map((input) => [input.name, startingValue(input, lastValues.get(button.name)?.[input.name])])),
  );
  const submit = () => {
    lastValues.set(button.name, values);
    return send(button, values);
  };
  const { text, requiresConfirmation } = button.spec;
  return (
    <FormDialog title={text} verb={requiresConfirmation ? "Confirm" : "Run"} submit={submit}>
      {inputs.map((input) => (
        <Field
          key={input.name}
          input={input}
          value={values[input.name] ?? ""}
          set={(value) => setValues((old) => ({ ...old, [input.name]: value }))}
        />
      ))}
      {requiresConfirmation && <p class="muted">This button asks you to confirm before it runs.</p>}
    </FormDialog>
  );
}

function Field({ input, value, set }: { input: UIInputSpec; value: string; set: (value: string) => void }) {
  const label = input.label || input.name;
  if (input.bool) {
    return (
      <label class="check">
        <input type="checkbox" checked={value === "true"} onChange={(event) => set(String(event.currentTarget.checked))} />
        {label}
      </label>
    );
  }
  return (
    <label class="field">
      <span>{label}</span>
      {input.choice ? (
        <select value={value} onChange={(event) => set(event.currentTarget.value)}>
          {input.choice.choices?.map((choice) => (
            <option key={choice} value={choice}>
              {choice}
            </option>
          ))}
        </select>
      ) : (
        <input
          type="text"
          value={value}
          placeholder={input.text?.placeholder}
          onInput={(event) => set(event.currentTarget.value)}
        />
      )}
    </label>
  );
}
