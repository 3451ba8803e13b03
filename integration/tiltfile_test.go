package integration

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/joust-dev/joust/integration/harness"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func awaitLoadError(p *harness.Project, text string) {
	p.AwaitResource(tiltv1.MainTiltfileName, "an error with "+text, func(s *joustv1.ResourceStatus) bool {
		return s.Failure != nil && strings.Contains(s.Failure.Message, text)
	})
}

func TestTiltfileReloadTouchesOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	const steady = "local_resource('steady', 'echo run >> steady')\n"
	p := harness.New(t, harness.Files{"word": "a", "lib.star": "tail = 'x'", "Tiltfile": steady + `load('lib.star', 'tail')
local_resource('changing', 'echo %s%s > changing' % (read_file('word'), tail))
`})
	p.Up()
	p.Live()
	p.Write("word", "b")
	p.AwaitFile("changing", "bx\n")
	p.Write("lib.star", "tail = 'y'")
	p.AwaitFile("changing", "by\n")

	// A failed load changes nothing, and a file that it missed can mend it.
	p.Write("Tiltfile", steady+"local_resource('late', 'echo %s > late' % read_file('missing'))\n")
	awaitLoadError(p, "missing")
	if harness.Get[joustv1.Resource](p, "resource", "changing") == nil {
		t.Error("a failed load removed a resource")
	}
	p.Write("missing", "found")
	p.AwaitFile("late", "found\n")
	p.Live()
	if harness.Get[joustv1.Resource](p, "resource", "changing") != nil {
		t.Error("a resource outlived its declaration")
	}
	if runs := p.Read("steady"); runs != "run\n" {
		t.Errorf("an unchanged resource ran as %q", runs)
	}
}

func TestTiltfileSavesDuringALoad(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Files{"Tiltfile": "local('touch hanging; sleep 600')\n", "word": "old"})
	p.Up()
	harness.Eventually(t, "the first load to hang", func() bool { return p.Exists("hanging") })

	// The save interrupts it. This load reads word, which nothing watches yet, and waits at a gate.
	// It also rewrites a file that it reads, which must not make it load for ever.
	p.Write("Tiltfile", `word = read_file('word')
local('echo load >> loads; touch read; until [ -e gate ]; do sleep 0.05; done')
local_resource('say', 'echo %s > said' % word)
local('echo same > generated')
read_file('generated')
`)
	harness.Eventually(t, "the second load to read", func() bool { return p.Exists("read") })
	p.Write("word", "new")
	p.Write("gate", "")
	p.AwaitFile("said", "new\n")
	p.Live()
	if loads := p.Read("loads"); loads != "load\nload\n" {
		t.Errorf("the loads were %q, want two", loads)
	}
}

func TestTiltfileArgumentsResetWhatIsEnabled(t *testing.T) {
	t.Parallel()
	const resources = "[local_resource(name, 'true') for name in ['a', 'b', 'c']]\n"
	p := harness.New(t, harness.Files{"Tiltfile": resources})
	expect := func(want string) {
		t.Helper()
		harness.Eventually(t, "the enabled resources to be "+want, func() bool {
			var enabled []string
			for _, name := range []string{"a", "b", "c", "d"} {
				if off := harness.Get[tiltv1.ConfigMap](p, "configmap", name+"-disable"); off != nil && off.Data[tiltv1.DisableKey] == "false" {
					enabled = append(enabled, name)
				}
			}
			return strings.Join(enabled, " ") == want
		})
	}
	p.Up("a")
	expect("a")
	p.Live()
	p.Run("enable", "b")
	p.Write("Tiltfile", resources+"local_resource('d', 'true')\nconfig.set_enabled_resources(['a', 'd'])\n")
	expect("a b d")
	p.Run("args", "c")
	expect("a d")
}

func TestExtensionsLoadAndRun(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Files{
		"repo/greet/Tiltfile": "def greet(name): local_resource(name, 'echo hello > ' + name)\n",
		"repo/alone/Tiltfile": `config.define_string('out')
local_resource('standalone', ['touch', config.parse()['out']], dir=config.main_dir)
`,
		"Tiltfile": `v1alpha1.extension_repo('default', url='file://' + os.path.abspath('repo'))
v1alpha1.extension('alone', repo_name='default', repo_path='alone', args=['--out=ran'])
load('ext://greet', 'greet')
greet('world')
if config.tilt_subcommand == 'ci':
    local('tilt get tiltfile -o name > seen')
`,
	})
	p.Run("ci")
	if p.Read("world") != "hello\n" || !p.Exists("ran") || !strings.Contains(p.Read("seen"), "(Tiltfile)") {
		t.Errorf("world is %q, ran is %v, and the API answered the load with %q", p.Read("world"), p.Exists("ran"), p.Read("seen"))
	}
}

func TestTiltfileResult(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Files{
		"Tiltfile":  "local_resource('task', 'make', serve_cmd=['serve'], labels='x', auto_init=False)\n",
		"Joustfile": "include('Tiltfile')\ndocker_build('img', '.', dockerfile_contents='FROM busybox')\nk8s_yaml('pod.yaml')\nk8s_resource('web', port_forwards=80, resource_deps=['task'])\n",
		"pod.yaml":  "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec: {containers: [{name: main, image: img}]}\n",
		"broken":    "x = 1\nlocal_resorce('a')\n",
	})
	p.Env = append(p.Env, "KUBECONFIG="+p.Path("none"))
	var result struct {
		EnabledManifests []string
		Manifests        []struct {
			Name         string
			TriggerMode  int `json:",omitempty"`
			ImageTargets []struct{ Selector string }
			DeployTarget struct {
				PodReadinessMode string                   `json:",omitempty"`
				UpdateCmdSpec    *struct{ Args []string } `json:",omitempty"`
			}
		}
	}
	if err := json.Unmarshal([]byte(p.Run("alpha", "tiltfile-result", "task")), &result); err != nil {
		t.Fatal(err)
	}
	const want = `{"EnabledManifests":["task"],"Manifests":[` +
		`{"Name":"web","ImageTargets":[{"Selector":"img"}],"DeployTarget":{"PodReadinessMode":"wait"}},` +
		`{"Name":"task","TriggerMode":3,"ImageTargets":null,"DeployTarget":{"UpdateCmdSpec":{"Args":["sh","-c","make"]}}}]}`
	if got, _ := json.Marshal(result); string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}

	both := fmt.Sprintf(`"AllFilesSHA256": "%x"`, sha256.Sum256([]byte(p.Read("Joustfile")+p.Read("Tiltfile"))))
	if got := p.Run("alpha", "tiltfile-result"); !strings.Contains(got, both) {
		t.Errorf("no %s in\n%s", both, got)
	}

	failed := p.Try("alpha", "tiltfile-result", "-f", "broken")
	if failed.Code != 5 || !strings.Contains(failed.Stderr, `broken:2:1: undefined: local_resorce (did you mean "local_resource"?)`) {
		t.Errorf("a broken file gave %+v", failed)
	}
	if text := p.Run("docs", "local_resource"); !strings.Contains(text, "serve_cmd: str | list[str]") {
		t.Errorf("docs printed %s", text)
	}
}
