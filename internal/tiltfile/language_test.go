package tiltfile_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/manifest"
	"github.com/joust-dev/joust/internal/textfile"
	"github.com/joust-dev/joust/internal/tiltfile"
	"github.com/joust-dev/joust/internal/tiltfile/lang"
)

func TestLoadingAndPaths(t *testing.T) {
	p := newProject(t, script(`
load('lib/util.star', 'at_load', 'read', 'name')
eq([at_load, read(), name, __name__], ['inner', 'outer', 'util.star', '__main__'])
eq(load_dynamic('lib/util.star')['_private'], 1)
include('lib/../lib/util.star')
eq(read_json('missing.json', default=None), None)
eq(os.path.exists('unwatched'), False)
exit('done')
fail('not reached')
`).with(files{"name.txt": "outer", "lib/name.txt": "inner", "lib/util.star": `
print('util ran')
def read(): return str(read_file('name.txt'))
at_load, name, _private = read(), __name__, 1
`}))
	result := p.load()
	if log := p.logged(); log != "util ran\ndone\n" {
		t.Errorf("the log is %q", log)
	}
	want := ".tiltignore Tiltfile helpers.star lib/name.txt lib/util.star missing.json name.txt"
	if got := p.has(strings.Join(result.Files.Paths(), " ")); got != want {
		t.Errorf("it watches %s, want %s", got, want)
	}
}

func TestValues(t *testing.T) {
	for name, text := range map[string]string{
		"guards change no result": `
x = [1]
x *= 2
eq([x, 2 * 'ab', 1.5 * 2, 7 % 4, '%s-%d' % ('a', 1), '{}{k}'.format(1, k=2), ','.join(['a', 'b']).replace(',', '.')],
   [[1, 1], 'abab', 3.0, 3, 'a-1', '12', 'a.b'])
x.append(x)
eq(str(x), '[1, 1, [...]]')
eq(struct(join=lambda n: n).join(3), 3)`,
		"types": `eq([type(v) for v in [blob(''), os.environ, os, link('a'), port_forward(1), TRIGGER_MODE_AUTO, exec_action([]), encode_json(1), encode_yaml(1)]],
   ['blob', 'environ', 'module', 'struct', 'port_forward', 'TriggerMode', 'ExecAction', 'string', 'blob'])
eq([blob('a') == blob('a'), blob('a') == 'a', bool(blob(''))], [True, False, False])
eq(probe(tcp_socket=tcp_socket_action(80), period_secs=2).tcp_socket.port, 80)
eq([link(u).url for u in ['a.com/x', 'localhost:80', 'https://a', 'mailto:a@b']], ['http://a.com/x', 'http://localhost:80', 'https://a', 'mailto:a@b'])`,
		"data": `eq(decode_yaml('b: yes\na: [010, 1.0, 2001-01-01]').items(), [('a', [8, 1, '2001-01-01']), ('b', True)])
eq([decode_yaml(''), decode_yaml_stream('---\na\n---\n---\n[]')], [None, ['a', []]])
eq(decode_json('[12345678901234567890, 1.5]'), [12345678901234567890, 1.5])
eq(encode_json({'b': '<', 'a': []}), '{\n  "a": [],\n  "b": "\\u003c"\n}\n')
eq(str(encode_yaml_stream([{'on': 'yes'}, 1])), '"on": "yes"\n---\n1\n')`,
		"paths": `eq([os.path.dirname('a'), os.path.join('a', '/b'), os.path.relpath('a/b', 'a'), os.path.abspath('')], ['.', 'a/b', 'b', os.getcwd()])
eq([shlex.quote(w) for w in ['', 'a=b', "it's"]], ["''", 'a=b', "'it'\"'\"'s'"])
eq([os.path.basename(f) for f in listdir('.')] + listdir('none'), ['Tiltfile', 'helpers.star'])`,
		"environment": `os.putenv('A', '1')
os.environ['B'] = '2'
os.environ.update(C='3', D='4')
eq(os.environ.pop('D'), '4')
os.unsetenv('B')
eq([os.getenv('B', 5), 'A' in os.environ, str(local('echo $A$B$C$D$E; cat', env={'E': 'e'}, stdin='in'))], [5, True, '13e\nin'])`,
		"filter_yaml": `some, rest = filter_yaml(encode_yaml_stream([obj('ServiceAccount', 'a'), obj('Secret', 'b')]), kind='service')
eq([decode_yaml(some)['kind'], decode_yaml(rest)['kind']], ['ServiceAccount', 'Secret'])`,
		"values that the library could not freeze": `def make():
    def walk(n): return n and walk(n - 1)
    return walk
walk, doubled = make(), ()
for i in range(2000): doubled = (doubled, doubled)
eq(['%(a)s%(a)s' % {'a': 1}, 'a b'.split(), 'aaa'.replace('a', 'b', 2)], ['11', ['a', 'b'], 'bba'])`,
		"a file's name shadows a builtin": "def run(): return 1\neq(run(), 1)",
	} {
		t.Run(name, func(t *testing.T) { newProject(t, script(text)).load() })
	}
}

func TestErrorShowsPlaceLineAndCallers(t *testing.T) {
	got := newProject(t, files{
		"Tiltfile": "load('lib.star', 'add')\nadd('a')\n",
		"lib.star": "def add(name):\n\tlocal_resource(name, 'true', depz=[])\n",
	}).refused()
	want := `lib.star:2:16: local_resource: unexpected keyword argument "depz" (did you mean "deps"?)
     2 |  local_resource(name, 'true', depz=[])
       |                ^
  called from Tiltfile:2:4`
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestFaults(t *testing.T) {
	for text, want := range map[string]string{
		"x = = 1":                                                  "syntax error",
		"local_resorce('a', 'b')":                                  `did you mean "local_resource"`,
		"os.path.exist('a')":                                       "did you mean .exists?",
		"load('helpers.star', 'servce')":                           "did you mean service?",
		"load('missing.star', 'x')":                                "missing.star",
		"include('Tiltfile')":                                      "Circular load: Tiltfile -> Tiltfile",
		"local_resource()":                                         `missing argument "name"`,
		"local_resource('a', 'b', name='c')":                       `"name" is given twice`,
		"local_resource('a/b', 'c')":                               "invalid name",
		"local_resource('a')":                                      "needs a cmd",
		"local_resource('a', ['b', 1])":                            `"cmd": item 2: got int, want str`,
		"local_resource('a','b',auto_init=1)":                      "got int, want bool",
		"k8s_kind('a', 'b')":                                       "got 2 positional arguments, want at most 1",
		"local('echo why >&2; exit 7', True)":                      "exit code 7\nstderr:\nwhy",
		"decode_json('[1,\\n,]')":                                  "<string>:2: error parsing JSON",
		"decode_json('[1,]')":                                      "no comma after the last item",
		"decode_json('// note\\n1')":                               "JSON has no comments",
		"decode_yaml('a:\\u00a0b\\nc: d')":                         "no-break space",
		"decode_yaml('```yaml\\na: b')":                            "Markdown",
		"decode_json('[' + '0,' * 2000001 + '0]')":                 "limit of 2000000 lines and commas",
		"docker_compose(blob('x-a: ' + '[' * 300 + ']' * 300))":    "limit of 200 levels",
		"decode_yaml('a\\n---\\nb')":                               "found a YAML stream",
		"encode_json({1: 2})":                                      "only string keys",
		"k8s_yaml('a: b\\nc: d')":                                  "wrap it in blob()",
		"k8s_yaml(blob(''))":                                       "Empty YAML passed to k8s_yaml",
		"probe()":                                                  "exactly one of",
		"sync('a', '/a')":                                          "created but not used",
		"port_forward(70000)":                                      "valid range",
		"ci_settings(timeout='soon')":                              "not a duration",
		"enable_feature('snapshot')":                               `did you mean "snapshots"`,
		"version_settings(constraint='<0.1.0')":                    "doesn't match the version constraint",
		"local_resource('a', 'b', resource_deps='c')":              "got string, want list[str]",
		"local_resource('a', 'b', ignore='[')":                     `pattern "["`,
		"local_resource('a', serve_cmd='b', restart='on_failure')": `did you mean "on-failure"`,
		"local_resource('a', 'b', stop_signal='SIGNOPE')":          "stop_signal",
		"local_resource('a', 'b'); local_resource('a', 'c')":       `"a" already exists, from Tiltfile:2`,
		"[local_resource(a, 'x', resource_deps=[b]) for a, b in ['ab'.elems(), 'ba'.elems()]]": "a -> b -> a",
		"objects(app('web')); k8s_resource('wbe')":                                             `unknown resource "wbe"`,
		"objects(app('a'), obj('Secret', 'a')); k8s_resource('a', objects=['a'])":              "not a unique object fragment",
		"objects(app('a'), app('b')); k8s_resource('a', objects=['b'])":                        `already belongs to the resource "b"`,
		"objects(app('a'), app('a'))":                                                          "Duplicate YAML",
		"build('a', 'b'); build('b', 'a')":                                                     "Image dependency cycle: a -> b -> a",
		"build('a'); build('docker.io/library/a')":                                             "already been defined",
		"build('a', live_update=[run('x'), sync('.', '/')])":                                   "sync steps must come before run steps",
		"build('a', live_update=[sync('..', '/')]); objects(app('a', 'a'))":                    "not a child of any watched filepaths",
		"k8s_custom_deploy('a', 'b', 'c', [], image_deps=['i'])":                               `image build "i" not found`,
		"v1alpha1.cmd('a', args=['b'], restart_on={'file_watch': []})":                         `no field "file_watch"`,
		"[v1alpha1.config_map('a', data={'k': v}) for v in ['1', '2']]":                        "already registered",
		"v1alpha1.ui_button('a')":                                                              "spec.text",
	} {
		t.Run(text, func(t *testing.T) { newProject(t, script(text)).refused("Tiltfile:2:", want) })
	}
}

func TestLimits(t *testing.T) {
	for text, want := range map[string]string{
		"def descend(n): return descend(n + 1)\ndescend(0)":             "more than 100 deep in descend()",
		"s = 'x' * 10000\nall = []\nwhile True: all.append(s + 'y')":    "memory limit of 16 MB",
		"s = 'x'\nwhile True: s += s":                                   "memory limit of 16 MB",
		"[0] * 900000000":                                               "limit for one value",
		"list(range(2000000000))":                                       "limit for one value",
		"s = 'x' * 100000\ns.replace('x', s)":                           "limit for one value",
		"n = 3\nwhile True: n *= n":                                     "limit for one value",
		"x = ['y' * 1000000]\nfor i in range(40): x = [x, x]\nprint(x)": "limit for one value",
		"s = 'x' * 100000\ns.replace('x', s, -1)":                       "limit for one value",
		"('x' * 17000000).split('x')":                                   "limit for one value",
		"list(('x' * 17000000).elems())":                                "limit for one value",
		"('{0}' * 1000).format('x' * 1000000)":                          "limit for one value",
		"'%(a)s' * 1000 % {'a': 'x' * 1000000}":                         "limit for one value",
		"str([blob('x' * 1000000)] * 1000)":                             "limit for one value",
		"x = []\nfor i in range(2000): x = [x]\nprint(x)":               "nests more than 1000 deep",
		"local('cat /dev/zero', quiet=True)":                            "limit of 128 MiB",
		"decode_json('[' * 10001 + ']' * 10001)":                        "exceeded max depth",
		"x = []\nx.append(x)\nencode_json(x)":                           "contains itself",
		"x = {}\nx['x'] = x\nencode_yaml(x)":                            "contains itself",
		"x = []\nx.append(struct(x=x))\n'%s' % x":                       "contains itself",
	} {
		t.Run(text, func(t *testing.T) {
			p := newProject(t, script(text))
			p.Limits = lang.Limits{Time: time.Hour, Memory: 1 << 40, Calls: 100}
			if strings.HasPrefix(want, "memory limit") {
				p.Limits.Memory = 16 << 20
			}
			if message := p.refused(want); len(message) > 2000 {
				t.Errorf("the message has %d bytes", len(message))
			}
		})
	}
	t.Run("chain", func(t *testing.T) {
		newProject(t, files{"Tiltfile": "x = 1" + strings.Repeat(" + 1", 30_000)}).refused("Tiltfile:1:", "limit of 20000 operations")
	})
	t.Run("time", func(t *testing.T) {
		p := newProject(t, files{"Tiltfile": "while True: pass"})
		p.Limits = lang.Limits{Time: 50 * time.Millisecond, Memory: 1 << 40, Calls: 100}
		p.refused("Tiltfile:1:", "time limit of 50ms")
	})
}

func TestStatedLimitsAreTheRealOnes(t *testing.T) {
	page, err := os.ReadFile("../../docs/limits.md")
	if err != nil {
		t.Fatal(err)
	}
	d := lang.DefaultLimits
	for _, stated := range []string{
		fmt.Sprintf("fetches | %v s |", d.Time.Seconds()), fmt.Sprintf("adds | %d MB |", d.Memory>>20), fmt.Sprintf("calls | %d |", d.Calls),
		fmt.Sprintf("| %d MB or %d million", lang.MaxValueBytes>>20, lang.MaxElements>>20), fmt.Sprintf("encoded | %d levels", lang.MaxNesting),
		fmt.Sprintf("input | %d MiB |", textfile.MaxSize>>20), fmt.Sprintf("included | %d levels |", manifest.MaxDepth),
		fmt.Sprintf("text | %d MiB and %d lines", manifest.MaxBytes>>20, manifest.MaxItems),
	} {
		if !strings.Contains(strings.ReplaceAll(string(page), ",", ""), stated) {
			t.Errorf("the page does not say %q", stated)
		}
	}
}

func TestEarlierGarbageDoesNotRaiseTheMemoryLimit(t *testing.T) {
	// The string ends at 128 MB: far over the limit, and under the garbage.
	p := newProject(t, files{"Tiltfile": "s = 'x'\nfor i in range(27): s += s"})
	p.Limits = lang.Limits{Time: time.Hour, Memory: 16 << 20, Calls: 100}
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	runtime.KeepAlive(make([]byte, 300<<20))
	p.refused("memory limit of 16 MB")
}

func TestCancelStopsALoop(t *testing.T) {
	p := newProject(t, files{"Tiltfile": "n = 0\nos.getcwd()\nwhile True: pass"})
	ctx, cancel := context.WithCancelCause(t.Context())
	saved := errors.New("saved")
	p.Timed = func(string, time.Duration) { cancel(saved) }
	if _, err := tiltfile.Evaluate(ctx, p.Options); !errors.Is(err, saved) {
		t.Errorf("got %v", err)
	}
}

func TestConfig(t *testing.T) {
	const defines = `
config.define_string('env')
config.define_bool('fast')
config.define_string_list('tag')
config.define_object('more')
config.define_string_list('rest', args=True)
print(config.parse())`
	run := func(file string, args ...string) *project {
		p := newProject(t, files{"Tiltfile": defines, "tilt_config.json": file})
		p.Args = args
		return p
	}
	p := run(`{"env": "file", "tag": ["f"]}`, "--fast", "x", "--tag", "a,b", "--tag=c", "--more", `{"n": 1}`, "y")
	p.load()
	p.logged(`{"env": "file", "fast": True, "more": {"n": 1}, "rest": ["x", "y"], "tag": ["a,b", "c"]}`)
	run("", "--fats").refused(`unknown flag: --fats`, "Usage:")
	run("", "--env=a", "--env=b").refused("only be specified once")
	run(`{"enw": "a"}`).refused(`unknown setting name 'enw' (did you mean "env"?)`)
	run(`{"tag": "a"}`).refused("invalid value for setting tag")
}

func TestLocalLogsUnlessAskedNotTo(t *testing.T) {
	p := newProject(t, files{"Tiltfile": "local('printf shown')\nlocal('echo hidden', quiet=True, echo_off=True)"})
	p.load()
	if log := p.logged(); log != "local: printf shown\n → shown\n" {
		t.Errorf("the log is %q", log)
	}
}

func TestSecretsAreReportedUnlessScrubbingIsOff(t *testing.T) {
	const secret = "objects(obj('Secret', 's', stringData={'k': 'hunter2'}))\n"
	for text, want := range map[string]int{secret + "fail('x')": 1, secret + "secret_settings(False)": 1, secret + "secret_settings(True)": 0} {
		p, got := newProject(t, script(text)), 0
		p.Secrets = func(values ...logs.Secret) { got += len(values) }
		_, _ = tiltfile.Evaluate(t.Context(), p.Options)
		if got != want {
			t.Errorf("%s: got %d secrets, want %d", text, got, want)
		}
	}
}
