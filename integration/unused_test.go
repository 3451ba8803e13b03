package integration

import (
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/joust-dev/joust/integration/harness"
)

func TestUnusedFeaturesRunNothing(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Files{"Tiltfile": "local_resource('idle', serve_cmd='sleep 900')"})
	p.Up()
	p.Live()
	packed := expectWebReply(p, http.StatusOK, "", http.MethodGet, "/api/dump/profile/goroutine", "", webToken(p)...)
	profile, err := gzip.NewReader(strings.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	stacks, err := io.ReadAll(profile) // it holds the name of each function on a stack, as text
	if err != nil || !strings.Contains(string(stacks), module+"internal/driver/process.") {
		t.Fatalf("the profile does not show the one feature in use: %v", err)
	}
	for _, unused := range []string{"autoscaler", "localcluster", "gateway", "driver/balancer", "driver/compose", "driver/docker",
		"driver/kube", "driver/modelcache", "driver/node", "driver/proxy"} {
		if strings.Contains(string(stacks), module+"internal/"+unused+".") {
			t.Errorf("a goroutine runs in %s, though nothing has asked for it", unused)
		}
	}
}
