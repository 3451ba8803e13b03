package integration

import (
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/joust-dev/joust/integration/harness"
)

func TestSaveOfADataFileEndsAHangingLoad(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Files{"scripts/prepare": "touch hanging; sleep 600", "pause.json": "600", "Tiltfile": `
watch_file('scripts')
local('sh scripts/prepare')
local('touch pausing; sleep %d' % read_json('pause.json'))
local_resource('done', 'touch done')
`})
	p.Up()
	p.AwaitFile("hanging", "")
	p.Write("scripts/prepare", "true")
	p.AwaitFile("pausing", "")
	p.Write("pause.json", "0")
	p.AwaitFile("done", "")
}

func TestSavesInAFolderDuringItsFirstLoad(t *testing.T) {
	t.Parallel()
	// Each load also rewrites a file in the folder, which must not make it load for ever.
	p := harness.New(t, harness.Files{"parts/a": "", "parts/b": "", "parts/made": "same\n", "Tiltfile": `
names = [os.path.basename(path) for path in listdir('parts', recursive=True)]
local('echo same > parts/made; touch listed; until [ -e gate ]; do sleep 0.05; done')
local_resource('say', 'echo %s > said' % ' '.join(names))
`})
	p.Up()
	p.AwaitFile("listed", "")
	p.Remove("parts/a")
	p.Write("gate", "")
	p.AwaitFile("said", "b made\n")
	p.Write("parts/c", "")
	p.AwaitFile("said", "b c made\n")
	p.Live()
}

const secretYAML = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {word: hunter2, pin: '42x'}, data: {raw: c3dvcmRmaXNo}}"

func TestTiltfileResultKeepsSecretsOut(t *testing.T) {
	t.Parallel()
	const tiltfile = "k8s_yaml('secret.yaml')\nv1alpha1.kubernetes_apply('own', yaml=read_file('secret.yaml'))\n"
	p := harness.New(t, harness.Files{"secret.yaml": secretYAML, "Tiltfile": tiltfile, "open": tiltfile + "secret_settings(disable_scrub=True)"})
	p.Env = append(p.Env, "KUBECONFIG="+p.Path("none"))
	hidden, shown := p.Run("alpha", "tiltfile-result"), p.Run("alpha", "tiltfile-result", "-f", "open")
	for _, value := range []string{"hunter2", "42x", "c3dvcmRmaXNo"} {
		if strings.Contains(hidden, value) || !strings.Contains(shown, value) || !strings.Contains(hidden, "[redacted secret login:pin]") {
			t.Errorf("the value %s, in\n%s\nand with disable_scrub in\n%s", value, hidden, shown)
		}
	}
}

func TestOddOutputHidesNothing(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Files{"Tiltfile": "local_resource('odd', 'cat output')",
		"output": "one \xff\xfe two\nthree \xe2\x82\nfour \x1b]0;open\nfive \x1b[\nsix \x00 seven\n\xc3"})
	p.Up()
	p.Live()
	p.Daemon().AwaitOutput("seven")
	for _, text := range []string{p.Run("logs", "odd"), p.Daemon().Output()} {
		for _, word := range strings.Fields("one two three four five six seven") {
			if !strings.Contains(text, word) {
				t.Errorf("%q is not in %q", word, text)
			}
		}
	}
}

// askFromAfar makes a request whose source is neither loopback nor the address that it calls, as another machine's is.
func askFromAfar(t *testing.T, port int, token string) int {
	t.Helper()
	own := func(bridge string) net.IP {
		var addresses []net.Addr
		if link, err := net.InterfaceByName(bridge); err == nil {
			addresses, _ = link.Addrs()
		}
		if len(addresses) == 0 {
			t.Fatalf("the testbed's bridge %s has no address", bridge)
		}
		return addresses[0].(*net.IPNet).IP
	}
	dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: own("node")}}
	request, _ := http.NewRequest(http.MethodGet, fmt.Sprintf("http://%s:%d/page", own("cni0"), port), nil)
	request.Header.Set("X-Joust-Token", token)
	reply, err := (&http.Client{Transport: &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}}).Do(request)
	if err != nil {
		t.Fatal(err)
	}
	_ = reply.Body.Close()
	return reply.StatusCode
}

func TestListenersOffLoopback(t *testing.T) {
	t.Parallel()
	endpoint, forward := harness.FreePort(t), harness.FreePort(t)
	p := harness.NewInCluster(t, harness.Files{"page": "here", "secret.yaml": secretYAML,
		"pod.yaml": `{apiVersion: v1, kind: Pod, metadata: {name: pod}, spec: {terminationGracePeriodSeconds: 1,
			containers: [{name: c, image: busybox, imagePullPolicy: IfNotPresent, command: [sh, -c, "echo -n there > page; exec httpd -f -p 8000"]}]}}`,
		"Tiltfile": harness.Allow + fmt.Sprintf(`
workload('web', 'exec busybox httpd -f -p 127.0.0.1:$PORT', port=8080, endpoint_port=%d)
k8s_yaml(['pod.yaml', 'secret.yaml'])
k8s_resource('pod', port_forwards='%d:8000')
`, endpoint, forward)})
	p.Up("--host", "0.0.0.0") // the testbed's network, which nobody else can reach
	p.Live()
	harness.AwaitPage(t, endpoint, "/page", "here")
	harness.AwaitPage(t, forward, "/page", "there")
	p.Daemon().AwaitOutput(fmt.Sprintf("OpenToNetwork: anyone who can reach 0.0.0.0:%d", forward))
	token, _ := os.ReadFile(filepath.Join(p.Home, ".tilt-dev", "endpoint-token"))
	if without, with := askFromAfar(t, endpoint, ""), askFromAfar(t, endpoint, string(token)); without != 401 || with != 200 {
		t.Errorf("the endpoint answered %d without its token and %d with it", without, with)
	}
	expectWebReply(p, 403, "token", "GET", "/api/view", "", "X-Tilt-Token", string(token))

	p.Daemon().Stop(os.Interrupt)
	p.Env = append(p.Env, "JOUST_OPEN_ENDPOINTS=1")
	p.Up("--host", "0.0.0.0").AwaitOutput(fmt.Sprintf("can use the endpoint port %d, which asks for no token", endpoint))
	p.Live()
	harness.AwaitPage(t, endpoint, "/page", "here")
	if status := askFromAfar(t, endpoint, ""); status != 200 {
		t.Errorf("the open endpoint answered %d", status)
	}

	// All that these runs have stored is private.
	for _, root := range []string{".tilt-dev", ".local/state/joust"} {
		_ = filepath.Walk(filepath.Join(p.Home, root), func(path string, info fs.FileInfo, err error) error {
			if err == nil && info.Mode().Perm()&0o077 != 0 {
				t.Errorf("%s has the mode %v", path, info.Mode())
			}
			return nil
		})
	}
}
