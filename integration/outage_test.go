package integration

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/joust-dev/joust/integration/harness"
)

func TestOutageOfEngineAndRegistryLosesNoBuild(t *testing.T) {
	harness.NeedOutage(t)
	podPort, servicePort, image := harness.FreePort(t), harness.FreePort(t), harness.UniqueName("outage")
	p := harness.NewInCluster(t, harness.Files{
		"app/index.html": "start",
		"app/Dockerfile": "FROM busybox\nCOPY index.html /www/\n" + serveWWW,
		"web.yaml":       kubeServer("web", image, 1, ""),
		"Tiltfile": harness.Allow + fmt.Sprintf(`
docker_build('%s', 'app')
k8s_yaml('web.yaml')
k8s_resource('web', port_forwards=%d)
docker_compose('compose.yaml')`, image, podPort),
		"compose.yaml": fmt.Sprintf(`services: {side: {image: busybox, init: true, ports: ["127.0.0.1:%d:8000"],
  command: "sh -c 'mkdir -p /www; printf side >/www/index.html; exec httpd -f -p 8000 -h /www'"}}`, servicePort),
	})
	s := asStack(p)
	p.Up()
	harness.AwaitPage(t, podPort, "/", "start")
	p.Live()
	container := s.running("side")
	for _, part := range []string{"registry", "dockerd"} {
		harness.Restart(t, part)
		p.Write("app/index.html", "saved without "+part)
		harness.AwaitPage(t, podPort, "/", "saved without "+part)
	}
	// The engine has built an image since, so it has also ended the containers of its earlier life.
	harness.AwaitPage(t, servicePort, "/", "side")
	harness.Eventually(t, "the same container to run again", func() bool { return s.running("side") == container })
}

func TestResumeUndoesWhatWasSynced(t *testing.T) {
	t.Parallel()
	port, image := harness.FreePort(t), harness.UniqueName("undo")
	p := harness.NewInCluster(t, harness.Files{
		"www/index.html": "start",
		"Dockerfile":     "FROM busybox\nCOPY www /www\n" + serveWWW,
		"web.yaml":       kubeServer("web", image, 1, ""),
		"Tiltfile": harness.Allow + fmt.Sprintf(`
docker_build('%s', '.', only=['www'], live_update=[sync('www', '/www'), run('[ ! -e /www/halfway ] || sleep inf')])
k8s_yaml('web.yaml')
k8s_resource('web', port_forwards=%d)`, image, port),
	})
	daemon := p.Up()
	harness.AwaitPage(t, port, "/", "start")
	p.Live()
	pod := kubeAwaitReady(p, "web", 1)[0]
	p.Write("www/finished", "here")
	p.Live()
	harness.AwaitPage(t, port, "/finished", "here")
	p.Write("www/halfway", "here")
	harness.AwaitPage(t, port, "/halfway", "here")

	daemon.Stop(os.Kill) // in the middle of the run() step
	p.Remove("www/finished")
	p.Remove("www/halfway")
	p.Up()
	harness.Eventually(t, "the deleted files to leave the same pod", func() bool {
		return p.TryKubectl("exec", pod, "--", "ls", "/www").Stdout == "index.html\n"
	})
}

func TestKillLeavesNoCommandOfAnyKind(t *testing.T) {
	t.Parallel()
	image := harness.UniqueName("orphan")
	p := harness.NewInCluster(t, harness.Files{
		"tree":         "#!/bin/sh\ntrap '' TERM; sleep 1000 & echo $$ $! >>\"$PIDS\"; wait\n",
		"compose.yaml": "services: {side: {image: busybox}}",
		"Tiltfile": harness.Allow + fmt.Sprintf(`
update_settings(max_parallel_updates=10, k8s_upsert_timeout_secs=1000)
local_resource('probed', serve_cmd='sleep 1000', readiness_probe=probe(timeout_secs=1000, exec=exec_action([os.path.abspath('tree')])))
custom_build('%s', './tree', [])
k8s_custom_deploy('custom', './tree', 'true', deps=[])
docker_compose('compose.yaml')
`, image) + imageHolder("built", image),
	})
	p.Env = append(p.Env, "PIDS="+p.Path("pids"), "JOUST_DOCKER_COMPOSE_CMD="+p.Path("tree"), "COMPOSE_PROJECT_NAME="+image)
	daemon := p.Up()
	awaitTrees := func(n int) {
		t.Helper()
		harness.Eventually(t, fmt.Sprint(n, " commands to run"), func() bool { return strings.Count(p.Read("pids"), "\n") == n })
	}
	awaitTrees(4)
	p.Write("Tiltfile", p.Read("Tiltfile")+"\nlocal('./tree')")
	awaitTrees(5)
	p.Run("get", "resources") // a command is unguarded between its start and the daemon's next write
	daemon.Stop(os.Kill)
	for _, pid := range strings.Fields(p.Read("pids")) {
		harness.Eventually(t, "the end of process "+pid, func() bool { return !isRunning(pid) })
	}
}
