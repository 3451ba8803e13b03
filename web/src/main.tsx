import { render } from "preact";
import { openSnapshot } from "./daemon/frozen";
import { rememberToken } from "./daemon/http";
import { LiveDaemon } from "./daemon/live";
import { Logs, type LogSource } from "./daemon/source";
import { theme } from "./lib/prefs";
import { App } from "./shell/App";
import { showHealthInTab } from "./shell/tab";
import "./styles/base.css";
import "./styles/controls.css";
import "./styles/shell.css";
import "./styles/overview.css";
import "./styles/resource.css";
import "./styles/logs.css";
import "./styles/insight.css";
import "./styles/chat.css";
import "./styles/cluster.css";
import type { Snapshot } from "./wire.gen";

const daemon = new LiveDaemon();

function signIn(token: string): Promise<void> {
  rememberToken(token);
  return daemon.connect();
}

function start(): LogSource {
  const snapshot = document.getElementById("snapshot")?.textContent;
  if (snapshot) return openSnapshot(JSON.parse(snapshot) as Snapshot);
  void daemon.connect();
  return daemon;
}

const source = start();
theme.subscribe((name) => (document.documentElement.dataset.theme = name));
showHealthInTab();
render(
  <Logs.Provider value={source}>
    <App signIn={signIn} />
  </Logs.Provider>,
  document.getElementById("app") ?? document.body,
);
