package integration

import (
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/joust-dev/joust/integration/harness"
)

// goToResource selects a resource through the command palette.
func goToResource(term *harness.Terminal, name string) *harness.Terminal {
	return term.Press(":").Await("Commands").Type("go to "+name).Await("› go to "+name+" ", "▌ Go to "+name+" ").
		Press("Enter").Await("!Commands", "^▌. "+name+" ")
}

func TestTerminalAtAGlance(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Files{"Tiltfile": `
local_resource('api', serve_cmd='exec sleep 3600', labels='backend', links='http://localhost:8080/docs')
local_resource('lint', 'cat report; exit 3', labels='checks', allow_parallel=True)
local_resource('slow', 'until [ -e go ]; do sleep 0.1; done', labels='checks', allow_parallel=True)
local_resource('after', 'true', labels='checks', resource_deps=['slow'], allow_parallel=True)
`, "report": "a.go:1: unused variable\n"})
	term := p.Terminal(120, 40, "up")
	term.Await(
		fmt.Sprintf(`joust  project .*✗ 1 .*◐ 1 .*○ 1 .*✓ 2 .*http://localhost:%d`, p.Port),
		`▾ backend  ✓ 1\n ✓ api +– +running +1/1 +0 +localhost:8080/docs`,
		`✗ lint +failed .*\d+m?s\n   └ .*exit code 3\n     a.go:1: unused variable`,
		`◐ slow +[━─]+ +\d+%`,
		`○ after +waiting .*waiting for slow`,
	)

	// Usable at 80x24, with nothing left over from the larger screen.
	term.Tmux("resize-window", "-x", "80", "-y", "24")
	term.Await(`\A joust .*\n   RESOURCE +UPDATE +RUNTIME +READY ↻  TOOK +LINKS\n▌  All resources\n`, `q quit\n\z`)
	term.Tmux("resize-window", "-x", "120", "-y", "40")
	term.Await("RESTARTS")
	p.Write("go", "")
	term.Await(`✓ slow +updated`, `✓ after +updated`)

	term.Press("G").Await(`^▌✓ after`).Press("k").Await(`^▌✓ slow`).Press("g", "Down").Await(`^▌✓ \(Tiltfile\)`)
	term.Press("!").Await(`^▌✗ lint`, "t trigger").Press("h").Await(`^▌▸ checks`, "└ lint: ", "!✓ slow").Press("l").Await("✓ slow")
	term.Press("?").Await("Keys", "Jump to the last error").Press("Escape").Await("!Keys")
	term.Click("✓ api").Await(`^▌✓ api`, "api · following")
	term.WheelUp("✓ api").Await(`^▌▾ backend`)
	term.Click("2 Pods").Await("No pods")

	term.Press("q").AwaitRestored().Await(`\[exit code 0\]`)
	if harness.Listening(p.Port) {
		t.Error("the daemon outlived its terminal UI")
	}
}

func TestTerminalLogs(t *testing.T) {
	t.Parallel()
	var text strings.Builder
	for i := 1; i <= 200; i++ {
		fmt.Fprintf(&text, "line %d.\n", i)
		if i == 20 || i == 90 {
			fmt.Fprintf(&text, "needle %d\nerror: trouble %d\n", i, i)
		}
	}
	text.WriteString("\x1b[35mpurple\x1b[0m\n" + `{"level":"warn","msg":"slow query","ms":840}` + "\n" + strings.Repeat("w", 150) + "TAIL\n")
	p := harness.New(t, harness.Files{"text": text.String(), "Tiltfile": `
local_resource('app', 'echo built app', serve_cmd='./serve', allow_parallel=True)
local_resource('other', 'echo from the other', allow_parallel=True)
`, "serve": "#!/bin/sh\ncat text\nuntil [ -e more ]; do sleep 0.1; done\necho later words\nexec sleep 3600\n"})
	p.Env = append(p.Env, "JOUST_THEME=dark")
	term := p.Terminal(100, 30, "up").Await("✓ app", "✓ other")
	term.Press("f").Await("Show lines").Type("^built|^from").Press("Enter").Await(`filter \^built`, `app +│ built app`, `other +│ from the other`)
	term.Press("Escape").Await("!filter \\^")

	goToResource(term, "app").Press("Enter").Await("!RESOURCE", "wTAIL", "WARN  slow query  ms=840", "purple")
	if !regexp.MustCompile(`\x1b\[(35|38;5;5)mpurple`).MatchString(term.StyledScreen()) {
		t.Errorf("the colour was lost:\n%q", term.StyledScreen())
	}
	term.Press("J").Await(`\{"level":"warn"`).Press("w").Await("w…$", "!TAIL").Press("w")
	term.Press("T").Await(`^ \d\d:\d\d:\d\d\.\d{3} purple`).Press("T").Await("^ purple")

	term.Press("Space").Await("paused")
	p.Write("more", "")
	harness.Eventually(t, "the later line", func() bool { return strings.Contains(p.Run("logs", "app"), "later words") })
	term.Press("T").Await(`\d purple`, "paused", "!later words").Press("T")
	term.Press("Space").Await("following", "later words")
	term.WheelUp("purple").Await("paused", "!later words").Press("g").Await("built app").Press("G").Await("later words")

	term.Press("/").Await("^ /$").Type("needle").Press("Enter").Await("^▌needle 90")
	if !regexp.MustCompile(`\x1b\[(\d+;)*7[;m](\x1b\[[\d;]*m)*needle`).MatchString(term.StyledScreen()) {
		t.Errorf("the match is not highlighted:\n%q", term.StyledScreen())
	}
	term.Press("N").Await("^▌needle 20").Press("n").Await("^▌needle 90").Press("Escape").Await("!/needle")
	term.Press("e").Await("^▌error: trouble 90").Press("e").Await("^▌error: trouble 20").Press("G")

	term.Press("L").Await(`warn\+`, "slow query", "!purple").Press("Escape").Await(`!warn\+`, "purple")
	term.Press("S").Await("· build ·", "built app", "!purple").Press("S").Await("· runtime ·", "purple")
	term.Press("f").Await("Show lines").Type("(").Press("Enter").Await("missing closing")
	term.Type(`purple|^line 7\.)`).Press("Enter").Await(`─\n line 7\.\n purple\n\n`)
	term.Press("W").Await("Save to").Press("C-u").Type("text").Press("Enter").Await("that file exists")
	term.Type(".log").Press("Enter")
	p.AwaitFile("text.log", "line 7.\npurple\n")
}

func TestTerminalActions(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Files{"browser": "#!/bin/sh\necho \"$1\" >opened\n", "input": "1", "Tiltfile": `
config.define_string('flavour')
print('flavour is %s' % config.parse().get('flavour', 'plain'))
local_resource('job', 'echo run >>runs', deps=['input'], env={'WHO': 'the job'}, links='http://localhost:9/a?b=c&d', allow_parallel=True)
local_resource('stuck', 'exec sleep 3600', allow_parallel=True)
v1alpha1.ui_button('seed', location={'component_id': 'job', 'component_type': 'Resource'}, text='Seed [red]data', requires_confirmation=True, inputs=[
    v1alpha1.ui_input_spec('ROWS', label='Rows', text=v1alpha1.ui_text_input_spec(default_value='1')),
    v1alpha1.ui_input_spec('WIPE', bool=v1alpha1.ui_bool_input_spec()),
    v1alpha1.ui_input_spec('SET', choice=v1alpha1.ui_choice_input_spec(choices=['small', 'large'])),
    v1alpha1.ui_input_spec('KEY', hidden=v1alpha1.ui_hidden_input_spec(value='k')),
])
v1alpha1.cmd('seed', args=['sh', '-c', 'echo $ROWS $WIPE $SET $KEY >>seeded'], start_on=v1alpha1.start_on_spec(ui_buttons=['seed']))
`})
	p.Env = append(p.Env, "BROWSER="+p.Path("browser"), "PS1=prompt> ")
	term := p.Terminal(120, 40, "up").Await("✓ job", "◐ stuck")

	goToResource(term, "stuck").Await("c cancel").Press("c").Await("✗ stuck")
	term.Press("d").Await(`Disable stuck\?`).Press("y").Await("⊘ stuck +disabled").Press("d").Await("◐ stuck")

	goToResource(term, "job").Press("t")
	p.AwaitFile("runs", "run\nrun\n")
	term.Await("✓ job").Press("m").Await(`✓ job .*manual`)
	p.Write("input", "2")
	term.Await("job +changed").Press("i").Await(`Next +files changed\n +Files +input`, `\d\d:\d\d:\d\d +triggered +took`)

	term.Press("b").Await(`▌ Seed \[red\]data`).Press("Enter").Await("Rows +1", `WIPE +\[ \]`, "SET +‹ small ›")
	term.Type("00").Press("Tab", "Space", "Tab", "Right").Await("Rows +100", `\[x\]`, "‹ large ›").Press("Enter").Await("Are you sure").Press("y")
	p.AwaitFile("seeded", "100 true large k\n")

	term.Press("o")
	p.AwaitFile("opened", "http://localhost:9/a?b=c&d\n")

	term.Press("y").Await("Resource/job", "kind: Resource")
	term.Press("O").Await("Objects").Type("cmd/seed").Await("▌ Cmd/seed").Press("Enter").Await("kind: Cmd", "startOn:")

	term.Press("s").Await("prompt>").Type("echo I am $WHO").Press("Enter").Await("I am the job")
	term.Type("exit").Press("Enter").Await(`\A joust`, "kind: Cmd")

	term.Press("A").Await("Tiltfile arguments").Type("--flavour 'sour cherry'").Press("Enter").Await("!Tiltfile arguments")
	term.Press("a", "1").Await("flavour is sour cherry")
}

func TestTerminalShowsAwkwardLogsAsText(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Files{
		"Tiltfile": "local_resource('odd', serve_cmd='cat text; exec sleep 3600')",
		"text": strings.Repeat("x", 5<<20) + "\n\x1b]2;new title\a\x1b]52;c;aGk=\a\x1b[2J\x1b[1;1H\x1b[?1049lafter the escapes\n" +
			"bad \xff\xfe bytes\n" + strings.Repeat("世界", 30) + "\n[red]markup[-] stays\n",
	})
	p.Env = append(p.Env, "NO_COLOR=1")
	term := p.Terminal(80, 24, "up")
	term.Await(`\A joust .*\n   RESOURCE`, "✓ odd", "│ after the escapes$", "│ bad \uFFFD+ bytes$", "│ (世界){16}世?$", `│ \[red\]markup\[-\] stays$`, `q quit\n\z`)
	if state := term.Tmux("display-message", "-p", "#{alternate_on} #{pane_title}"); state[0] != '1' || strings.Contains(state, "new title") {
		t.Errorf("the log changed the screen or its title: %s", state)
	}
	if clipboard := term.Tmux("list-buffers"); clipboard != "" {
		t.Errorf("the log set the clipboard: %s", clipboard)
	}
	if screen := term.StyledScreen(); regexp.MustCompile(`\x1b\[(\d+;)*(3[0-8]|4[0-8]|9\d|10\d)[;m]`).MatchString(screen) {
		t.Errorf("NO_COLOR left a colour:\n%q", screen)
	}
}

func TestTerminalIsRestoredOnEveryExit(t *testing.T) {
	t.Parallel()
	// ABRT takes the way of a panic that nothing recovers: the runtime prints goroutines and exits.
	for signal, shown := range map[syscall.Signal]string{syscall.SIGTERM: `\[exit code 0\]`, syscall.SIGKILL: "", syscall.SIGABRT: "SIGABRT"} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			term := harness.New(t, harness.Files{"Tiltfile": "local_resource('job', 'true')"}).Terminal(80, 24, "up").Await("✓ job")
			term.Signal(signal)
			term.AwaitRestored()
			harness.Eventually(t, "the last words", func() bool {
				return regexp.MustCompile(shown).MatchString(term.Tmux("capture-pane", "-p", "-S", "-"))
			})
		})
	}
}

func TestAttachReconnectsAndLeavesTheDaemonRunning(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Files{"Tiltfile": "local_resource('job', 'cat words')", "words": "first run\n"})
	if r := p.Try("attach"); r.Code != 1 || !strings.Contains(r.Stderr, "joust up") {
		t.Errorf("attach with no daemon: %+v", r)
	}
	daemon := p.Up()
	if r := p.Try("attach"); r.Code != 1 || !strings.Contains(r.Stderr, "needs a terminal") {
		t.Errorf("attach with no terminal: %+v", r)
	}
	term := p.Terminal(100, 30, "attach").Await("✓ job", "first run", "q detach")

	daemon.Stop(syscall.SIGKILL)
	term.Await("The daemon has gone away")
	p.Write("words", "second run\n")
	p.Up("--fresh")
	term.Await("!gone away", "✓ job", "second run", "!first run")

	p.Write("words", "third run\n")
	goToResource(term, "job").Press("t").Await("third run")
	term.Press("C-c").AwaitRestored().Await("Detached from project", `\[exit code 0\]`)
	p.Live()
}

func TestTerminalPods(t *testing.T) {
	t.Parallel()
	p := harness.NewInCluster(t, harness.Files{"Tiltfile": harness.Allow + "k8s_yaml('k8s.yaml')", "k8s.yaml": `
apiVersion: v1
kind: Pod
metadata: {name: gated}
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: main
      image: busybox
      imagePullPolicy: IfNotPresent
      command: [sh, -c, 'echo main speaks; exec sleep 3600']
      readinessProbe: {exec: {command: [test, -e, /ready]}, periodSeconds: 1, timeoutSeconds: 30}
    - name: side
      image: busybox
      imagePullPolicy: IfNotPresent
      command: [sh, -c, 'echo side speaks; exec sleep 3600']
---
apiVersion: v1
kind: Pod
metadata: {name: broken}
spec:
  restartPolicy: Never
  containers:
    - {name: main, image: busybox, imagePullPolicy: IfNotPresent, command: [sh, -c, 'echo no such queue; exit 7']}
`})
	term := p.Terminal(140, 50, "up")
	term.Await(`on testbed`, `○ gated +updated .* 0/1`, `✗ broken .*\n   └ .*code 7.*\n     no such queue`)

	goToResource(term, "gated").Await("main speaks", "side speaks").Press("p", "Enter")
	term.Await(`^▌○ gated +Running +1/2 +0 +\d+[sm] +\S+`, `○ main +Not ready +no`, `✓ side +Running +yes`, "Unhealthy: Readiness probe failed")

	// The shell in the container opens the gate.
	term.Press("j").Await(`^▌ +○ main`).Press("s").Await(`/ #`).Type("touch /ready && echo opened by $(hostname)").Press("Enter")
	term.Await("opened by gated").Type("exit").Press("Enter")
	term.Await(`✓ gated +updated +running +1/1`, `✓ gated +Running +2/2`, `✓ main +Running +yes`)

	term.Press("j").Await(`^▌ +✓ side`).Press("Enter").Await("gated/side", "side speaks", "!main speaks")
	term.Press("Escape").Await(`^▌ +✓ side`).Press("g").Await(`^▌✓ gated +Running`).Press("Enter").Await("side speaks", "main speaks")
}
