package integration

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/joust-dev/joust/integration/harness"
)

func TestWebPortRefusesAnotherUser(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		harness.Skip(t, "only root can act as another user")
	}
	curl := harness.NeedProgram(t, "curl")
	p := harness.New(t, harness.Files{"Tiltfile": "local_resource('note', 'echo for my eyes')"})
	p.Up()
	p.Live()
	asNobody := func(path string, args ...string) string {
		cmd := p.Command(curl, append(args, "--silent", "--noproxy", "*", "--write-out", " %{http_code}", fmt.Sprintf("http://127.0.0.1:%d%s", p.Port, path))...)
		cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		output, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		return string(output)
	}
	for _, path := range []string{"/", "/api/view", "/joust/token"} {
		if reply := asNobody(path); !strings.HasSuffix(reply, " 403") || strings.Contains(reply, "for my eyes") {
			t.Errorf("another user's request for %s got %q", path, reply)
		}
	}
	if reply := asNobody("/api/view", "--header", strings.Join(webToken(p), ": ")); !strings.Contains(reply, "for my eyes") {
		t.Errorf("with the token, another user got %q", reply)
	}
}
