package integration

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/joust-dev/joust/integration/harness"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

func TestLiveUpdateReachesEveryContainer(t *testing.T) {
	t.Parallel()
	image := harness.UniqueName("live")
	p := harness.NewInCluster(t, harness.Files{
		"app/www/page": "one", "app/www/deps": "", "app/www/old/file": "x", "app/www/rebuild": "1",
		"app/Dockerfile": "FROM busybox\nCOPY --chown=65534:65534 www /www\nUSER 65534\n" + `CMD ["sh", "-c", "trap 'exit 0' TERM; sleep 9999 & wait"]`,
		"web.yaml":       kubeServer("web", image, 2, ""),
		"Tiltfile": harness.Allow + fmt.Sprintf(`
docker_build('%s', 'app', live_update=[
    fall_back_on('app/www/rebuild'),
    sync('app/www', '/www'),
    run('echo install >>/tmp/installs', trigger='app/www/deps'),
    run('if grep -q bad /www/page; then echo "a complaint about $(cat /www/page)"; exit 3; fi'),
])
k8s_yaml('web.yaml')`, image),
	})
	in := func(pod, script string) string { return p.TryKubectl("exec", pod, "--", "sh", "-c", script).Stdout }
	wantEverywhere := func(pods []string, script, want string) {
		t.Helper()
		for _, pod := range pods {
			if got := in(pod, script); got != want {
				t.Fatalf("%s in %s prints %q, want %q", script, pod, got, want)
			}
		}
	}
	deployed := func() string { return kubeField(p, "deployment/web", ".spec.template.spec.containers[0].image") }
	p.Up()
	pods := kubeAwaitReady(p, "web", 2)
	p.Live()
	built := deployed()

	p.Write("app/www/page", "two")
	p.Write("app/www/new dir/it's a tool", "#!/bin/sh\necho ran")
	p.Remove("app/www/old")
	if err := os.Symlink("page", p.Path("app/www/link")); err != nil {
		t.Fatal(err)
	}
	p.Live()
	const everything = `cd /www; cat link; readlink link; new\ dir/*; ls -d old 2>/dev/null; cat /tmp/installs`
	wantEverywhere(pods, everything, "twopage\nran\n")

	p.Write("app/www/deps", "changed")
	p.Live()
	const updated = "twopage\nran\ninstall\n"
	wantEverywhere(pods, everything, updated)

	p.Write("app/www/page", "bad")
	kubeAwaitFailure(p, "web", "exit status 3")
	kubeAwaitLog(p, "web", "a complaint about bad")
	p.Write("app/www/page", "two")
	p.Live()

	// A restarted container and a new pod start from the image, and catch up.
	p.TryKubectl("exec", pods[0], "--", "kill", "1")
	p.Kubectl("scale", "deployment/web", "--replicas=3")
	p.AwaitResource("web", "a restart", func(s *joustv1.ResourceStatus) bool { return s.Restarts == 1 })
	pods = kubeAwaitReady(p, "web", 3)
	for _, pod := range pods {
		harness.Eventually(t, pod+" to catch up", func() bool { return in(pod, everything) == updated })
	}
	p.Kubectl("scale", "deployment/web", "--replicas=2")
	pods = kubeAwaitReady(p, "web", 2)
	p.Live()

	// A second start carries what was done while it was down, and repeats nothing.
	p.Daemon().Stop(os.Kill)
	p.Write("app/www/page", "three")
	p.Remove("app/www/new dir")
	p.Up()
	p.Live()
	wantEverywhere(pods, everything, "threepage\ninstall\n")
	if deployed() != built {
		t.Fatal("a change that could be synced built an image")
	}

	p.Write("app/www/rebuild", "2")
	p.Live()
	if deployed() == built {
		t.Error("a fall_back_on file built no image")
	}
}

func TestGoServiceExample(t *testing.T) {
	t.Parallel()
	p := harness.Example(t, "go-service").UseCluster()
	port := harness.FreePort(t)
	p.Env = append(p.Env, fmt.Sprint("WEB_PORT=", port))
	p.Write("Tiltfile", harness.Allow+p.Read("Tiltfile"))
	p.Up()
	harness.AwaitPage(t, port, "/", "Hello\n")
	p.Live()
	pods := kubeAwaitReady(p, "go-service", 1)

	// The image has no shell, no tar and no root, and the program that runs is the file replaced.
	p.Write("main.go", strings.Replace(p.Read("main.go"), `"Hello"`, `"Welcome"`, 1))
	harness.AwaitPage(t, port, "/", "Welcome\n")
	kubeAwaitLog(p, "go-service", `saying "Welcome"`)
	p.Write("static/about.txt", "Edited.")
	harness.AwaitPage(t, port, "/about.txt", "Edited.")
	p.Live()
	if now := kubeAwaitReady(p, "go-service", 1); !slices.Equal(now, pods) || kubeField(p, "pod/"+now[0], "..restartCount") != "0" {
		t.Errorf("the pod %v or its container was replaced; now there is %v", pods, now)
	}
}
