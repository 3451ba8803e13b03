package tui

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/view/viewtest"
)

var update = flag.Bool("update", false, "rewrite the golden screens")

func TestGoldenScreens(t *testing.T) {
	for name, keys := range map[string]string{
		"overview": "",
		"logs":     "j j j enter T / c a r t enter",
		"pods":     "j j j j p enter j",
		"why":      "j j j i",
		"button":   "j j j b enter tab space",
		"palette":  ": w",
		"help":     "?",
	} {
		for _, size := range [][2]int{{80, 24}, {160, 50}} {
			path := filepath.Join("testdata", fmt.Sprintf("%s-%dx%d.txt", name, size[0], size[1]))
			t.Run(filepath.Base(path), func(t *testing.T) {
				s := newStage(t, size[0], size[1], shop())
				s.write("db", logs.Info, "database system is ready to accept connections")
				s.write("api", logs.Info, "listening on :8080\n"+`{"level":"info","msg":"request","path":"/cart","status":200,"ms":3}`)
				s.write("api", logs.Warn, `{"level":"warn","msg":"slow query","sql":"SELECT * FROM carts JOIN items USING (cart_id) WHERE owner = $1","ms":840}`)
				s.write("worker", logs.Info, "queues:\tmail\tbilling\npanic: no such queue: 注文")
				s.write("web", logs.Info, "\x1b[32mvite\x1b[0m building for production...")
				s.draw()
				s.press(keys)
				s.wantGolden(path)
			})
		}
	}
}

func TestGoldenClusterScreens(t *testing.T) {
	state := viewtest.State(viewtest.Clusters(t))
	for name, keys := range map[string]string{"nodes": "j p", "task": "j i enter", "many-nodes": "j j p enter", "no-node": "j j j j p"} {
		for _, size := range [][2]int{{48, 24}, {80, 24}, {140, 44}} {
			path := filepath.Join("testdata", fmt.Sprintf("cluster-%s-%dx%d.txt", name, size[0], size[1]))
			t.Run(filepath.Base(path), func(t *testing.T) {
				s := newStage(t, size[0], size[1], state)
				s.press(keys)
				s.wantGolden(path)
			})
		}
	}
}

func (s *stage) wantGolden(path string) {
	t := s.t
	t.Helper()
	got := s.text()
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("the screen differs (-want +got); -update accepts it:\n%s", diff)
	}
}
