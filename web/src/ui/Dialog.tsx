import { signal } from "@preact/signals";
import { X } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { IconButton } from "./controls";

/** The dialog on show, if any. */
export const openDialog = signal<VNode | undefined>(undefined);

export function showDialog(dialog: VNode): void {
  openDialog.value = dialog;
}

export function closeDialog(): void {
  // The browser gives the focus back only to a dialog that is closed before it is removed.
  document.querySelector("dialog")?.close();
  openDialog.value = undefined;
}

interface Props {
  title: string;
  /** A bare dialog draws no heading. */
  bare?: boolean;
  children: ComponentChildren;
}

export function Dialog({ title, bare = false, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    dialog.current?.showModal();
    dialog.current?.querySelector<HTMLElement>("input, select, .primary")?.focus();
  }, []);
  return (
    <dialog
      ref={dialog}
      aria-label={title}
      class={bare ? "bare" : undefined}
      onCancel={closeDialog}
      // A browser may close it with no cancel event.
      onClose={() => dialog.current && closeDialog()}
      onMouseDown={(event) => event.target === dialog.current && closeDialog()}
    >
      <div>
        {!bare && (
          <header>
            <h2>{title}</h2>
            <IconButton icon={X} label="Close" onClick={closeDialog} />
          </header>
        )}
        {children}
      </div>
    </dialog>
  );
}

interface FormProps {
  title: string;
  /** The text of the button that submits. */
  verb: string;
  disabled?: boolean;
  submit: () => Promise<boolean>;
  children: ComponentChildren;
}

export function FormDialog({ title, verb, disabled, submit, children }: FormProps) {
  const onSubmit = (event: Event) => {
    event.preventDefault();
    closeDialog();
    void submit();
  };
  return (
    <Dialog title={title}>
      <form onSubmit={onSubmit}>
        {children}
        <footer>
          <button type="button" onClick={closeDialog}>
            Cancel
          </button>
          <button type="submit" class="primary" disabled={disabled}>
            {verb}
          </button>
        </footer>
      </form>
    </Dialog>
  );
}
