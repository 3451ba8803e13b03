package integration

import (
	"strings"
	"testing"

	"github.com/joust-dev/joust/integration/harness"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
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

func TestDownCoversExtensionsThatRunByThemselves(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Files{
		"repo/tool/Tiltfile": `config.define_string('name')
name = config.parse()['name']
local_resource(name, 'true', teardown_cmd='echo %s >> removed' % name, dir=config.main_dir)
`,
		"Tiltfile": `v1alpha1.extension_repo('default', url='file://' + os.path.abspath('repo'))
v1alpha1.extension('declared', repo_name='default', repo_path='tool', args=['--name=first'])
local_resource('main', 'true')
local_resource('other', 'true')
`,
	})
	p.Up()
	p.Live()
	p.Run("create", "ext", "added", "--path", "tool", "--", "--name=second")
	p.AwaitResource("second", "declared", func(*joustv1.ResourceStatus) bool { return true })
	p.Run("stop")

	for _, step := range []struct{ args, want string }{{"down main", ""}, {"down", "second\nfirst\n"}, {"down", "second\nfirst\nfirst\n"}} {
		if p.Run(strings.Fields(step.args)...); p.Read("removed") != step.want {
			t.Fatalf("after %s, the teardowns are %q, want %q", step.args, p.Read("removed"), step.want)
		}
	}
}
