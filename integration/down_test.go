package integration

import (
	"strings"
	"testing"

	"github.com/joust-dev/joust/integration/harness"
)

func TestDownRunsTeardownsDependentsFirstAndGoesOnAfterAFailure(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Files{"Tiltfile": `
def service(name, end='', **more):
    local_resource(name, 'true', teardown_cmd='echo %s >> order%s' % (name, end), **more)
service('api', resource_deps=['db'], end='; exit 4')
service('db')
service('docs')
service('off')
config.set_enabled_resources(['api', 'docs'])
`})
	r := p.Try("down")
	if r.Code != 1 || !strings.Contains(r.Stderr, "api: ") {
		t.Errorf("down: %+v", r)
	}
	if got := p.Read("order"); got != "docs\napi\ndb\n" {
		t.Errorf("the order was %q", got)
	}
}
