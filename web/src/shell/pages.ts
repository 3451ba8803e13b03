import { Braces, ChartGantt, LayoutList, ScrollText, Workflow } from "lucide-preact";
import { connection } from "../daemon/state";
import { allResources, resourcePath } from "../lib/router";

const all = [
  { title: "Overview", to: "/overview", icon: LayoutList },
  { title: "Logs", to: resourcePath(allResources), icon: ScrollText },
  { title: "Graph", to: "/graph", icon: Workflow },
  { title: "Timeline", to: "/timeline", icon: ChartGantt },
  { title: "Objects", to: "/objects", icon: Braces },
] as const;

/** A snapshot holds no API objects. */
export const pages = () => all.filter(({ title }) => title !== "Objects" || connection.value !== "snapshot");

export function pageAt(path: string): (typeof all)[number]["title"] {
  return path.startsWith("/r/") ? "Logs" : (pages().find(({ to }) => to === path)?.title ?? "Overview");
}
