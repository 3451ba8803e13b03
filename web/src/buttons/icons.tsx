import {
  Ban,
  Bug,
  Check,
  Cloud,
  Code,
  Database,
  Download,
  ExternalLink,
  FlaskConical,
  Hammer,
  Info,
  List,
  Lock,
  Pause,
  Pencil,
  Play,
  Plus,
  Power,
  RefreshCw,
  Rocket,
  Search,
  Send,
  Settings,
  ShoppingCart,
  Square,
  Terminal,
  Trash2,
  Upload,
  User,
  Zap,
  type LucideIcon,
} from "lucide-preact";
import type { UIButtonSpec } from "../wire.gen";

/** Buttons name Material icons, whose font is too big to embed. These stand in for the usual ones. */
const standIns: [RegExp, LucideIcon][] = [
  [/refresh|sync|restart|replay|cached|autorenew|update|loop/, RefreshCw],
  [/delete|clear|clean/, Trash2],
  [/play|start|run/, Play],
  [/pause/, Pause],
  [/stop/, Square],
  [/cancel|block|close/, Ban],
  [/download/, Download],
  [/upload|publish|backup/, Upload],
  [/build|construction|handyman/, Hammer],
  [/bug/, Bug],
  [/science|test/, FlaskConical],
  [/storage|database|dataset|table/, Database],
  [/settings|tune/, Settings],
  [/check|done|verified/, Check],
  [/cart|shopping/, ShoppingCart],
  [/rocket/, Rocket],
  [/launch|open_in|link/, ExternalLink],
  [/terminal/, Terminal],
  [/code/, Code],
  [/cloud/, Cloud],
  [/edit/, Pencil],
  [/search/, Search],
  [/send|mail/, Send],
  [/person|account|group/, User],
  [/lock|key/, Lock],
  [/power|toggle/, Power],
  [/info|help/, Info],
  [/list|article|description/, List],
  [/add/, Plus],
];

export function ButtonIcon({ spec: { iconName, iconSVG } }: { spec: UIButtonSpec }) {
  if (iconSVG) {
    // As a mask, the picture can neither run a script nor load anything.
    const svg = iconSVG.includes("xmlns=") ? iconSVG : iconSVG.replace("<svg", '<svg xmlns="http://www.w3.org/2000/svg"');
    return <span class="mask-icon" style={{ maskImage: `url("data:image/svg+xml,${encodeURIComponent(svg)}")` }} />;
  }
  if (!iconName) return null;
  const Icon = standIns.find(([names]) => names.test(iconName))?.[1] ?? Zap;
  return <Icon />;
}
