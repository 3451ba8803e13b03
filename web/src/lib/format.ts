/** Times and amounts for people. */

export const timeOf = (stamp?: string | null) => (stamp ? Date.parse(stamp) : undefined);

export function duration(ms: number): string {
  if (ms < 999.5) return `${Math.round(Math.max(0, ms))} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
}

export function ago(ms: number): string {
  const seconds = Math.floor(ms / 1000);
  if (seconds < 5) return "just now";
  if (seconds < 60) return `${seconds - (seconds % 5)} s ago`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ago`;
  if (seconds < 86_400) return `${Math.floor(seconds / 3600)} h ago`;
  return `${Math.floor(seconds / 86_400)} d ago`;
}

export const clock = (stamp: string | number) => new Date(stamp).toTimeString().slice(0, 8);

export const count = (n: number, noun: string) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

export const capitalised = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

/** A file's path from the folder of the Tiltfile, if it is inside. */
export function relativePath(file: string, tiltfile: string): string {
  const folder = tiltfile.replace(/[^/\\]*$/, "");
  return file.startsWith(folder) ? file.slice(folder.length) : file;
}

export const classes = (...names: (string | false | undefined)[]) => names.filter(Boolean).join(" ");
