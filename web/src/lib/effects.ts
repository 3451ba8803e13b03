/** Small things that the page does for the user, and the notices that tell of them. */
import { signal } from "@preact/signals";

export interface Notice {
  text: string;
  failed: boolean;
}

export const notices = signal<readonly Notice[]>([]);

export function dismiss(notice: Notice): void {
  notices.value = notices.value.filter((other) => other !== notice);
}

/** A failure stays until it is dismissed or pushed out. */
export function notify(text: string, failed = false): void {
  const notice = { text, failed };
  notices.value = [...notices.value.filter((other) => other.text !== text).slice(-2), notice];
  if (!failed) setTimeout(() => dismiss(notice), 4000);
}

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));

export async function attempt(work: () => Promise<unknown>): Promise<boolean> {
  try {
    await work();
    return true;
  } catch (error) {
    notify(messageOf(error), true);
    return false;
  }
}

export function download(name: string, content: Blob): void {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(content), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export function copy(text: string, what: string): Promise<boolean> {
  return attempt(async () => {
    if (!isSecureContext) throw new Error("Browsers allow copying only on localhost or over HTTPS.");
    await navigator.clipboard.writeText(text);
    notify(`Copied ${what}`);
  });
}
