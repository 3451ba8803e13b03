package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/joust-dev/joust/integration/harness"
)

func TestInitWritesATiltfileThatRunsAGoProgram(t *testing.T) {
	t.Parallel()
	program := func(word string) string {
		return fmt.Sprintf("package main\n\nimport (\"os\"; \"time\")\n\nfunc main() { os.WriteFile(\"said\", []byte(%q), 0o600); time.Sleep(time.Hour) }\n", word)
	}
	p := harness.New(t, harness.Files{"go.mod": "module shop\n\ngo 1.22\n", "cmd/shop/main.go": program("one")})
	p.Run("init")
	p.Up()
	p.AwaitFile("said", "one")
	p.Write("cmd/shop/main.go", program("two"))
	p.AwaitFile("said", "two")
	if r := p.Try("init"); r.Code != 1 || !strings.Contains(r.Stderr, "already has a Tiltfile") {
		t.Errorf("a second init: %+v", r)
	}
}

func TestInitWritesATiltfileThatDeploys(t *testing.T) {
	t.Parallel()
	image := harness.UniqueName("init") + "-app"
	p := harness.NewInCluster(t, harness.Files{
		"app/Dockerfile": "FROM busybox\nCMD [\"echo\", \"built here\"]\n",
		"k8s/job.yaml": "{apiVersion: batch/v1, kind: Job, metadata: {name: once}, spec: {template: {spec: " +
			"{restartPolicy: Never, containers: [{name: c, image: " + image + "}]}}}}",
	})
	if said := p.Run("init"); !strings.Contains(said, "may be production") {
		t.Errorf("init said %q", said)
	}
	p.Write("Tiltfile", strings.Replace(p.Read("Tiltfile"), "# allow_k8s_contexts", "allow_k8s_contexts", 1))
	p.Run("ci")
	if got := p.Kubectl("logs", "job/once"); got != "built here\n" {
		t.Errorf("the Job said %q", got)
	}
}

func TestInitWritesATiltfileThatRunsAProcfile(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Files{"Procfile": "web: echo \"$(cat released) on $PORT\" > said; exec sleep 600\nrelease: echo it\\'s out > released\n"})
	p.Run("init")
	if report := p.Run("doctor"); !strings.Contains(report, "nothing is lacking") {
		t.Errorf("doctor said:\n%s", report)
	}
	p.Up()
	p.AwaitFile("said", "it's out on 8000\n")
}

func TestInitInAnEmptyFolder(t *testing.T) {
	t.Parallel()
	p := harness.New(t, nil)
	if r := p.Try("up"); r.Code != 1 || !strings.Contains(r.Stderr, "joust init") {
		t.Errorf("up with no Tiltfile: %+v", r)
	}
	p.Run("init")
	if out := p.Run("ci"); !strings.Contains(out, "SUCCESS") {
		t.Errorf("ci printed:\n%s", out)
	}
}
