package integration

import (
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/joust-dev/joust/integration/harness"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// isRunning counts a zombie as ended, since not every container has an init that reaps.
func isRunning(pid string) bool {
	if runtime.GOOS == "linux" {
		stat, err := os.ReadFile("/proc/" + pid + "/stat")
		return err == nil && !strings.Contains(string(stat), ") Z ")
	}
	state, err := exec.Command("ps", "-o", "stat=", "-p", pid).Output()
	return err == nil && !strings.HasPrefix(strings.TrimSpace(string(state)), "Z")
}

func TestNoProcessOutlivesTheDaemon(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			p := harness.New(t, harness.Files{"tree.sh": "trap '' TERM; echo $$ >> pids; sleep 1000 & echo $! >> pids; wait", "Tiltfile": `
local_resource('server', serve_cmd='sh tree.sh; true')
local_resource('build', 'sh tree.sh; true', allow_parallel=True)
`})
			daemon := p.Up()
			harness.Eventually(t, "four processes", func() bool { return strings.Count(p.Read("pids"), "\n") == 4 })
			p.AwaitResource("server", "running", func(s *joustv1.ResourceStatus) bool { return s.PID != 0 })
			harness.Eventually(t, "the build to be running", func() bool {
				cmd := harness.Get[tiltv1.Cmd](p, "cmd", "build:update")
				return cmd != nil && cmd.Status.Running != nil
			})
			if r := daemon.Stop(signal); r.Code != 0 && signal != syscall.SIGKILL {
				t.Errorf("exit code %d", r.Code)
			}
			for _, pid := range strings.Fields(p.Read("pids")) {
				harness.Eventually(t, "the end of process "+pid, func() bool { return !isRunning(pid) })
			}
		})
	}
}

// A closing terminal sends SIGHUP twice.
func TestSecondHangupDoesNotCutTheStopShort(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Files{
		"server.sh": "trap 'echo > stopping; until [ -e go ]; do sleep 0.05; done; echo > stopped; exit' TERM; echo > open; while :; do sleep 0.05; done",
		"Tiltfile":  "local_resource('server', serve_cmd=['sh', 'server.sh'], stop_grace_period='10m')",
	})
	daemon := p.Up()
	p.AwaitFile("open", "\n")
	process, err := os.FindProcess(daemon.PID())
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if err := process.Signal(syscall.SIGHUP); err != nil {
			t.Fatal(err)
		}
		p.AwaitFile("stopping", "\n")
	}
	mustMention(t, p.Run("ls"), p.Dir)
	p.Write("go", "")
	if r := daemon.Wait(); r.Code != 0 || !p.Exists("stopped") {
		t.Errorf("exit code %d; the server finished closing: %v", r.Code, p.Exists("stopped"))
	}
	mustMention(t, p.Run("ls"), "No joust is running")
}

func TestServersAreReplacedProbedAndRestarted(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Files{
		"in": "good 1",
		"server.sh": `v=$(cat in)
trap 'echo "stopping $v" >> log; until [ -e go ]; do sleep 0.05; done; echo "stopped $v" >> log; exit' USR1
echo "started $v" >> log
while :; do sleep 0.05; done`,
		"Tiltfile": `
local_resource('web', 'grep good in', deps=['in'], serve_cmd=['sh', 'server.sh'], stop_signal='SIGUSR1', stop_grace_period='10m')
local_resource('crashes', serve_cmd='echo >> starts; [ $(wc -l < starts) -ge 3 ] && exec sleep 1000; exit 3', restart='on-failure')
local_resource('probed', serve_cmd='sleep 1000',
    readiness_probe=probe(exec=exec_action(['cat', os.path.abspath('ready')]), period_secs=1, timeout_secs=100, failure_threshold=1))
local_resource('after', 'cat ready > after', resource_deps=['probed'])
`})
	p.Up()
	t.Cleanup(func() { p.Write("go", "") })
	p.AwaitFile("log", "started good 1\n")
	p.AwaitResource("crashes", "up on its third start", func(s *joustv1.ResourceStatus) bool { return s.Ready && s.Restarts == 2 })

	p.Write("in", "bad")
	mustRefuse(t, p, []string{"wait", "--live", "web"}, "web failed")
	if p.Read("log") != "started good 1\n" {
		t.Errorf("a failed command touched the server: %q", p.Read("log"))
	}
	p.Write("in", "good 2")
	p.AwaitFile("log", "started good 1\nstopping good 1\n")
	p.Write("go", "")
	p.AwaitFile("log", "started good 1\nstopping good 1\nstopped good 1\nstarted good 2\n")

	unready := func(s *joustv1.ResourceStatus) bool {
		return !s.Ready && strings.Contains(s.RuntimeMessage, "exit code 1")
	}
	p.AwaitResource("probed", "failing its probe", unready)
	p.Write("ready", "yes")
	p.AwaitFile("after", "yes")
	p.Remove("ready")
	p.AwaitResource("probed", "failing its probe again", unready)
}

func TestHandMadeCmdsFollowWatchesAndButtons(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Files{"in": "1", "Tiltfile": `
local_resource('task', 'true')
v1alpha1.file_watch('input', watched_paths=['in'])
v1alpha1.cmd('follower', args=['cp', 'in', 'out'], restart_on=v1alpha1.restart_on_spec(file_watches=['input']))
v1alpha1.ui_button('greet', text='Greet', location={'component_id': 'task', 'component_type': 'Resource'}, inputs=[
    v1alpha1.ui_input_spec(name='WHO', text=v1alpha1.ui_text_input_spec(default_value='nobody')),
    v1alpha1.ui_input_spec(name='LOUD', bool=v1alpha1.ui_bool_input_spec(default_value=True, true_string='!'))])
v1alpha1.cmd('greeter', args=['sh', '-c', 'echo "$WHO$LOUD" >> greetings'], start_on=v1alpha1.start_on_spec(ui_buttons=['greet']))
`})
	p.Up()
	p.AwaitFile("out", "1")
	harness.Eventually(t, "the watch to begin and the greeter to wait", func() bool {
		watch, greeter := harness.Get[tiltv1.FileWatch](p, "filewatch", "input"), harness.Get[tiltv1.Cmd](p, "cmd", "greeter")
		return watch != nil && !watch.Status.MonitorStartTime.IsZero() && greeter != nil && greeter.Status.Waiting != nil
	})
	p.Write("in", "2")
	p.AwaitFile("out", "2")
	p.Run("click", "greet", "WHO=$HOME")
	p.AwaitFile("greetings", "$HOME!\n")
	p.Run("click", "greet")
	p.AwaitFile("greetings", "$HOME!\nnobody!\n")
}

func TestWatchesSeeEveryKindOfChange(t *testing.T) {
	t.Parallel()
	for _, poll := range []string{"0", "1"} {
		t.Run("poll="+poll, func(t *testing.T) {
			t.Parallel()
			p := harness.New(t, harness.Files{"src/a": "a", "shared/b": "b", ".tiltignore": "**/*.log\r\n", "Tiltfile": `
local_resource('sum', 'echo >> runs; cat $(find -L src late -type f ! -name "*.*" 2>/dev/null | sort) /dev/null > out', deps=['src', 'late/file'])
`})
			p.Env = append(p.Env, "JOUST_WATCH_POLL="+poll)
			p.Up()
			expect := func(change, want string) {
				t.Helper()
				if p.Live(); p.Read("out") != want {
					t.Fatalf("after %s: %q, want %q", change, p.Read("out"), want)
				}
			}
			expect("the start", "a")
			p.Write("src/noise.log", "x")
			p.Write("src/.a.swp", "x")
			if p.Live(); p.Read("runs") != "\n" {
				t.Errorf("ignored files caused runs: %q", p.Read("runs"))
			}
			p.Write("src/new/deep/c", "c")
			expect("a new folder", "ac")
			p.Remove("src")
			p.Write("src/a", "AA")
			expect("a remade folder", "AA")
			p.Write("late/file", "l")
			expect("a path that appeared", "lAA")
			if err := os.Symlink("../shared", p.Path("src/link")); err != nil {
				t.Fatal(err)
			}
			expect("a new link", "lAAb")
			p.Write("shared/b", "BB")
			expect("a save behind a link", "lAABB")
		})
	}
}
