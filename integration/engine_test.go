package integration

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/integration/harness"
	"github.com/joust-dev/joust/internal/driver/docker"
	"github.com/joust-dev/joust/internal/imagebuild"
	"github.com/joust-dev/joust/internal/imageref"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// buildDirectly builds the project's folder through the driver, with no daemon.
func buildDirectly(t *testing.T, engine *docker.Client, p *harness.Project, dockerfile string) (string, error) {
	t.Helper()
	files, err := imagebuild.Sources{Paths: []string{p.Dir}}.Scan(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	return engine.Build(t.Context(), docker.BuildOptions{Dockerfile: dockerfile, ContextDir: p.Dir, Files: files, Log: t.Output()})
}

func TestBothBuildersSeeTheSameContext(t *testing.T) {
	harness.NeedTestbed(t)
	t.Parallel()
	for builder, buildKit := range map[string]string{"BuildKit": "1", "classic": "0"} {
		t.Run(builder, func(t *testing.T) {
			t.Parallel()
			engine := docker.New(func(name string) (string, bool) {
				if name == "DOCKER_BUILDKIT" {
					return buildKit, true
				}
				return os.LookupEnv(name)
			})
			p := harness.New(t, harness.Files{"a/é b": "one", "a.txt": harness.UniqueName("text"), "tool": "#!/bin/sh\n"})
			if err := os.Symlink("a/é b", p.Path("link")); err != nil {
				t.Fatal(err)
			}
			past := time.Unix(1e9, 0)
			// The second text has the size and time of the first, which is all that the engine compares.
			for _, text := range []string{"one", "two"} {
				p.Write("a/é b", text)
				if err := os.Chtimes(p.Path("a/é b"), past, past); err != nil {
					t.Fatal(err)
				}
				_, err := buildDirectly(t, engine, p, "FROM busybox\nCOPY . /c\nRUN cd /c && ./tool && echo $(find . | sort) $(cat link); exit 7\n")
				want := "exit 7 failed: exit code 7\n. ./a ./a.txt ./a/é b ./link ./tool " + text
				if err == nil || !strings.HasPrefix(err.Error(), "build step [3/") || !strings.HasSuffix(err.Error(), want) {
					t.Fatalf("got %v, want the step and %q", err, want)
				}
			}
		})
	}
}

func TestPruningRemovesOnlyOurOldBuilds(t *testing.T) {
	harness.NeedTestbed(t)
	t.Parallel()
	p, engine := harness.New(t, nil), docker.New(os.LookupEnv)
	ours, theirs := harness.UniqueName("ours"), harness.UniqueName("theirs")
	var names []string
	for _, repository := range []string{ours, "localhost:5000/" + ours, ours, ours, theirs, theirs, ours} {
		id, err := buildDirectly(t, engine, p, "FROM busybox\nLABEL n="+harness.UniqueName("n"))
		if err != nil {
			t.Fatal(err)
		}
		names = append(names, repository+":"+imageref.ContentTag(id))
		p.Docker("tag", id, names[len(names)-1])
	}
	handMade := []string{ours + ":mine", ours + ":tilt-0123456789abcdef"}
	p.Docker("tag", names[0], handMade[0])
	p.Docker("tag", names[6], names[6]) // naming an image counts as using it
	p.Docker("tag", "busybox", handMade[1])
	t.Cleanup(func() { p.Exec(p.Command("docker", slices.Concat([]string{"rmi"}, names, handMade)...)) })

	imageMaps := []*tiltv1.ImageMap{{Spec: tiltv1.ImageMapSpec{Selector: ours}, Status: tiltv1.ImageMapStatus{ImageFromLocal: names[2]}}}
	for _, c := range []struct {
		maxAge time.Duration
		want   []string
	}{{time.Hour, nil}, {0, []string{names[0], names[3]}}} {
		removed, err := imagebuild.Prune(t.Context(), engine, imageMaps, joustv1.PruneSettings{MaxAge: metav1.Duration{Duration: c.maxAge}, KeepRecent: 1})
		slices.Sort(removed)
		if slices.Sort(c.want); err != nil || !slices.Equal(removed, c.want) {
			t.Fatalf("older than %s: removed %v (%v), want %v", c.maxAge, removed, err, c.want)
		}
	}
	p.Docker("image", "inspect", handMade[0], handMade[1], names[1], names[2], names[4], names[5], names[6])
}
