package integration

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/joust-dev/joust/integration/harness"
)

// The compiler's cache serves the clone, so this costs two links.
func TestInstalledCopiesRunWithoutTheCheckout(t *testing.T) {
	t.Parallel()
	harness.NeedProgram(t, "git")
	p := harness.New(t, nil)
	p.Env = append(p.Env, "SOURCE="+harness.Root, "PLATFORM="+runtime.GOOS+"/"+runtime.GOARCH)
	shell := func(script string) string { return p.Output(p.Command("bash", "-euc", script)) }
	// The origin is made of the files as they are now, committed or not.
	shell(`
git init -q --bare origin.git
git --git-dir=origin.git --work-tree="$SOURCE" add -A
git --git-dir=origin.git --work-tree="$SOURCE" -c user.name=test -c user.email=test@example.com commit -q -m Source
git clone -q "file://$PWD/origin.git" clone
mkdir clone/examples/workloads/bin && touch clone/examples/workloads/bin/left-by-a-run`)
	shell(`GOBIN=$PWD/gobin go -C clone install ./cmd/joust`)
	shell(`VERSION=v9.8.7 clone/scripts/dist "$PLATFORM" && mv clone/dist . && rm -rf clone origin.git && tar -xzf dist/*.tar.gz`)

	name := "joust-9.8.7-" + runtime.GOOS + "-" + runtime.GOARCH
	if got, want := p.Read("dist/SHA256SUMS"), fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256([]byte(p.Read("dist/"+name+".tar.gz"))), name); got != want {
		t.Errorf("SHA256SUMS reads %q, want %q", got, want)
	}
	if got := shell(name + "/joust version"); !strings.HasPrefix(got, "v9.8.7, built ") {
		t.Errorf("the version is %q", got)
	}
	for file, want := range map[string]string{
		"completions/joust.bash": "complete -o default", "completions/_joust": "#compdef joust", "completions/joust.fish": "complete -c joust",
		"completions/joust.ps1": "Register-ArgumentCompleter", "THIRD-PARTY.txt": "go.starlark.net: LICENSE", "docs/reference/cli.md": "joust up",
	} {
		if !strings.Contains(p.Read(name+"/"+file), want) {
			t.Errorf("the archive's %s lacks %q", file, want)
		}
	}
	if p.Exists(name + "/examples/workloads/bin") {
		t.Error("the archive has what a run of an example left")
	}

	for _, program := range []string{p.Path("gobin/joust"), p.Path(name + "/joust")} {
		example, port := harness.New(t, nil), harness.FreePort(t)
		if err := os.CopyFS(example.Dir, os.DirFS(p.Path(name+"/examples/workloads"))); err != nil {
			t.Fatal(err)
		}
		example.Binary = program
		example.Env = append(example.Env, "PATH="+filepath.Dir(program)+string(os.PathListSeparator)+os.Getenv("PATH"))
		daemon := example.Up("--", "--port", strconv.Itoa(port))
		example.Live()
		harness.Eventually(t, "the shop's page", func() bool { return harness.Fetch(port, "/") != "" })
		if page := harness.Fetch(example.Port, "/"); !strings.Contains(page, "<script") {
			t.Errorf("%s serves no web UI: %q", program, page)
		}
		daemon.Stop(os.Interrupt)
	}
}
