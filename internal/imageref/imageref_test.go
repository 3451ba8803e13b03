package imageref

import (
	"strings"
	"testing"
)

func TestSelector(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("a", 64)
	for _, c := range []struct {
		selector string
		exact    bool
		text     string
		want     bool
	}{
		{"web", false, "docker.io/library/web:v1", true},
		{"web", false, "web" + digest, true},
		{"web", false, "team/web", false},
		{"web", false, "not a web ref", false},
		{"web", true, "web:v1", false},
		{"web", true, "web", true},
		{"web:v1", false, "web:v2", false},
		{"web:v1", false, "index.docker.io/web:v1", true},
	} {
		s, err := NewSelector(c.selector, c.exact)
		if err != nil {
			t.Fatal(err)
		}
		if got := s.MatchesString(c.text); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestTarget(t *testing.T) {
	for _, c := range []struct {
		registry            Registry
		ref, local, cluster string
	}{
		{Registry{}, "web:v1", "web:t", "web:t"},
		{Registry{Host: "localhost:5000"}, "a.test:80/team/web", "localhost:5000/a.test_80_team_web:t", "localhost:5000/a.test_80_team_web:t"},
		{Registry{Host: "localhost:5000", HostFromCluster: "reg:5000"}, "localhost:5000/a/web", "localhost:5000/a/web:t", "reg:5000/a/web:t"},
		{Registry{Host: "a.test/me", SingleName: "all"}, "team/web", "a.test/me/all:web-t", "a.test/me/all:web-t"},
		{Registry{Host: "docker.io/me"}, "me/web", "me/web:t", "me/web:t"},
	} {
		ref, err := Parse(c.ref)
		if err != nil {
			t.Fatal(err)
		}
		target, err := c.registry.Target(ref)
		if err != nil {
			t.Fatal(err)
		}
		if local, cluster := target.Local("t").String(), target.Cluster("t").String(); local != c.local || cluster != c.cluster {
			t.Errorf("%+v: got %s and %s", c, local, cluster)
		}
	}
	if err := (Registry{Host: "https://a.test"}).Validate(); err == nil {
		t.Error("a URL passed as a registry host")
	}
}

func TestContentTag(t *testing.T) {
	if got := ContentTag("sha256:0123456789abcdef0123"); got != "tilt-0123456789abcdef" {
		t.Errorf("got %s", got)
	}
}

func TestIsBuildOf(t *testing.T) {
	const tag = "tilt-0123456789abcdef"
	ref := Ref{Name: "a.test/team/web"}
	for name, want := range map[string]bool{
		"a.test/team/web:" + tag:                true,
		"localhost:5000/a.test_team_web:" + tag: true,
		"b.test/all:web-" + tag:                 true,
		"b.test/all:api-" + tag:                 false,
		"web:" + tag:                            false,
		"a.test/team/web:tilt-build-1":          false,
		"a.test/team/web:v1":                    false,
	} {
		if built, err := Parse(name); err != nil || IsBuildOf(built, ref) != want {
			t.Errorf("%s: want %v (%v)", name, want, err)
		}
	}
}
