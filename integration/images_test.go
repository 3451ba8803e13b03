package integration

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/joust-dev/joust/integration/harness"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

const serveWWW = `CMD ["sh", "-c", "trap exit TERM; httpd -f -p 8000 -h /www & wait"]` + "\n"

// imageHolder is Tiltfile text for a resource that uses an image and starts no pod.
func imageHolder(name, image string) string {
	return fmt.Sprintf(`
k8s_kind('ConfigMap', image_json_path='{.data.ref}', pod_readiness='ignore')
k8s_yaml(encode_yaml({'apiVersion': 'v1', 'kind': 'ConfigMap', 'metadata': {'name': '%s'}, 'data': {'ref': '%s'}}))
`, name, image)
}

func heldImage(p *harness.Project, name string) string {
	return p.Kubectl("get", "configmap", name, "-o", "jsonpath={.data.ref}")
}

// buildsOf counts the running daemon's builds of an image.
func buildsOf(p *harness.Project, image string) int {
	return strings.Count(p.Run("logs"), "Building "+image+"\n")
}

func awaitFailure(p *harness.Project, resource string, parts ...string) {
	p.T.Helper()
	p.AwaitResource(resource, fmt.Sprintf("a failure that says %q", parts), func(s *joustv1.ResourceStatus) bool {
		for _, part := range parts {
			if s.Failure == nil || !strings.Contains(s.Failure.Message, part) {
				return false
			}
		}
		return true
	})
}

func awaitReady(p *harness.Project, resource string) *joustv1.ResourceStatus {
	p.T.Helper()
	return p.AwaitResource(resource, "ready", func(s *joustv1.ResourceStatus) bool { return s.Ready && s.Failure == nil && !s.Busy() })
}

func TestImageRebuildLoop(t *testing.T) {
	t.Parallel()
	base, web, port := harness.UniqueName("base"), harness.UniqueName("web"), harness.FreePort(t)
	p := harness.NewInCluster(t, harness.Files{
		"Tiltfile": harness.Allow + fmt.Sprintf(`
docker_prune_settings(disable=True)
docker_build('%[1]s', 'base')
docker_build('%[2]s', 'web', build_args={'BASE': '%[1]s'})
k8s_yaml('web.yaml')
k8s_resource('web', port_forwards='%[3]d:8000')
`, base, web, port) + imageHolder("sharer", web),
		"base/Dockerfile": "FROM busybox\nCOPY base /www/\n",
		"base/base":       base,
		"web/Dockerfile":  "ARG BASE\nFROM $BASE\nCOPY . /www\nRUN sh /www/step\n" + serveWWW,
		"web/step":        "true",
		"web/index.html":  "one",
		"web.yaml": `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
			template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: ` + web + `}]}}}}`,
	})
	expectBuilds := func(when string, ofBase, ofWeb int) {
		t.Helper()
		p.Live()
		if gotBase, gotWeb := buildsOf(p, base), buildsOf(p, web); gotBase != ofBase || gotWeb != ofWeb {
			t.Fatalf("%s: %d builds of the base and %d of the image, want %d and %d", when, gotBase, gotWeb, ofBase, ofWeb)
		}
	}
	p.Up()
	expectBuilds("at the start", 1, 1)
	harness.AwaitPage(t, port, "/base", base)
	first := heldImage(p, "sharer")
	if !strings.HasPrefix(first, "localhost:5000/"+web+":tilt-") {
		t.Errorf("the image is named %s", first)
	}

	p.Write("web/index.html", "one")
	expectBuilds("after a save of the same content", 1, 1)
	p.Write("base/base", base+" again")
	expectBuilds("after an edit of the base", 2, 2)
	harness.AwaitPage(t, port, "/base", base+" again")

	good := heldImage(p, "sharer")
	p.Write("web/step", "echo cause-$((1+1)); exit 9")
	awaitFailure(p, "web", "RUN sh /www/step", "exit code 9", "cause-2")
	harness.AwaitPage(t, port, "/", "one")
	if now := heldImage(p, "sharer"); now != good {
		t.Errorf("a failed build deployed %s", now)
	}

	// This build never ends, so the next page appears only if a save cancels it.
	p.Write("web/step", "echo stalled-$((1+1)); sleep inf")
	p.Daemon().AwaitOutput("stalled-2")
	p.Write("web/step", "printf two > /www/index.html")
	harness.AwaitPage(t, port, "/", "two")

	// A Tiltfile cannot ask for an age below a minute.
	p.Live()
	p.Run("patch", "settings", "default", "--type=merge", "-p", `{"spec": {"prune": {"disabled": false, "maxAge": "0s", "keepRecent": 0}}}`)
	harness.Eventually(t, "the first build to be pruned", func() bool { return p.Exec(p.Command("docker", "image", "inspect", first)).Code != 0 })
	p.Docker("image", "inspect", heldImage(p, "sharer"))
}

func TestImageBuildOptions(t *testing.T) {
	t.Parallel()
	name, extra := harness.UniqueName("options"), harness.UniqueName("extra")
	p := harness.NewInCluster(t, harness.Files{
		"Tiltfile": harness.Allow + fmt.Sprintf(`
os.putenv('TOKEN', 'from-env')
docker_build('%s', 'app', dockerfile='ops/build', target='dev', build_args={'WORD': '%[1]s', 'TOKEN': ''}, extra_tag='%s',
             secret=['id=file,src=secret', 'id=env,env=TOKEN'], ssh='default=key', extra_hosts=['named.test:127.0.0.9'], ignore=['drafts'])
`, name, extra) + imageHolder("app", name),
		"ops/build": `FROM busybox AS dev
ARG WORD
ARG TOKEN
COPY . /app
RUN --mount=type=secret,id=file --mount=type=secret,id=env --mount=type=ssh,required=true \
    echo $WORD $TOKEN $(cat /run/secrets/file) $(cat /run/secrets/env) $(test -S $SSH_AUTH_SOCK && echo agent) $(grep named /etc/hosts) $(ls /app) > /seen
FROM dev
RUN false
`,
		"ops/build.dockerignore": "*.log\n",
		"app/.dockerignore":      "kept\n",
		"app/kept":               "", "app/a.log": "", "app/drafts/a": "",
		"secret": "from-file",
	})
	p.Write("key", newPrivateKey(t))
	p.Run("ci")
	t.Cleanup(func() { p.Exec(p.Command("docker", "rmi", extra)) })
	want := name + " from-env from-file from-env agent 127.0.0.9 named.test kept\n"
	if seen := p.Docker("run", "--rm", "--network=none", extra, "cat", "/seen"); seen != want {
		t.Errorf("the build saw %q, want %q", seen, want)
	}
	if ref, deployed := p.Run("dump", "image-deploy-ref", extra), heldImage(p, "app"); !strings.HasSuffix(ref, deployed[strings.LastIndex(deployed, ":"):]) {
		t.Errorf("dump says %q, and %q was deployed", ref, deployed)
	}
	p.Run("docker-prune")
	if id := p.Run("docker", "--", "images", "-q", heldImage(p, "app")); id == "" {
		t.Error("docker-prune removed a new image")
	}
}

func TestImagesResume(t *testing.T) {
	t.Parallel()
	plain, custom := harness.UniqueName("plain"), harness.UniqueName("custom")
	p := harness.NewInCluster(t, harness.Files{
		"Tiltfile": harness.Allow + fmt.Sprintf(`
docker_build('%s', 'plain')
custom_build('%s', 'echo $TILT_IMAGE_0 > base; docker build -t $EXPECTED_REF custom', ['custom'], image_deps=['%[1]s'])
`, plain, custom) + imageHolder("app", custom),
		"plain/Dockerfile":  "FROM busybox\nCOPY . /\n",
		"plain/text":        plain,
		"custom/Dockerfile": "FROM busybox\nCOPY . /\n",
		"custom/text":       custom,
	})
	run := func(when string, ofPlain, ofCustom int, args ...string) {
		t.Helper()
		daemon := p.Up(args...)
		p.Live()
		if gotPlain, gotCustom := buildsOf(p, plain), buildsOf(p, custom); gotPlain != ofPlain || gotCustom != ofCustom {
			t.Fatalf("%s: %d and %d builds, want %d and %d", when, gotPlain, gotCustom, ofPlain, ofCustom)
		}
		daemon.Stop(os.Kill)
	}
	run("first start", 1, 1)
	p.Write("plain/text", plain)
	p.Docker("rmi", heldImage(p, "app"))
	run("same content, and the image only in the registry", 0, 0)
	p.Write("custom/text", custom+" edited")
	run("after an edit", 0, 1)
	p.Docker("image", "inspect", strings.TrimSpace(p.Read("base")))
	p.Write("plain/text", plain+" edited")
	run("after an edit of the base", 1, 1)
	run("with --fresh", 1, 1, "--fresh")
}

func TestPushFailuresAreNamedAndHeal(t *testing.T) {
	t.Parallel()
	name, address := harness.UniqueName("pushed"), fmt.Sprintf("127.0.0.1:%d", harness.FreePort(t))
	p := harness.NewInCluster(t, harness.Files{
		"Tiltfile": harness.Allow + fmt.Sprintf(`
custom_build('%s', 'echo %s/app:$(cat app/tag) > ref; docker build -t $(cat ref) app', ['app'], outputs_image_ref_to='ref')
`, name, address) + imageHolder("app", name),
		"app/Dockerfile": "FROM scratch\nCOPY . /\n",
		"app/tag":        "one",
		"app/name":       name,
	})
	daemon := p.Up()
	awaitFailure(p, "app", "cannot push", "Check that the registry "+address+" is running")

	var backend atomic.Value
	empty := func() {
		backend.Store(http.HandlerFunc(registry.New(registry.Logger(log.New(io.Discard, "", 0))).ServeHTTP))
	}
	empty()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { backend.Load().(http.HandlerFunc)(w, r) })}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	awaitReady(p, "app")
	if got := buildsOf(p, name); got != 1 || heldImage(p, "app") != address+"/app:one" {
		t.Errorf("after the outage: %d builds, and %s is deployed", got, heldImage(p, "app"))
	}

	// A registry that has lost the image gets it again, with no build.
	daemon.Stop(os.Interrupt)
	empty()
	p.Up()
	p.Live()
	if !strings.Contains(p.Run("logs"), "Pushing "+address) || buildsOf(p, name) != 0 {
		t.Errorf("a start with an emptied registry logged:\n%s", p.Run("logs"))
	}

	backend.Store(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v2/" {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusForbidden)
			_, _ = fmt.Fprint(w, `{"errors": [{"code": "DENIED", "message": "read only"}]}`)
		}
	}))
	p.Write("app/tag", "two")
	awaitFailure(p, "app", "read only", "docker login "+address)
}

func TestHandMadeImage(t *testing.T) {
	harness.NeedTestbed(t)
	t.Parallel()
	name := harness.UniqueName("hand")
	p := harness.New(t, harness.Files{"Tiltfile": "local_resource('idle', 'true')", "app/text": name})
	apply := func() string {
		p.RunInput(fmt.Sprintf(`{apiVersion: tilt.dev/v1alpha1, kind: DockerImage, metadata: {name: app},
			spec: {ref: %s, context: %q, dockerfileContents: "FROM busybox\nCOPY text /"}}`, name, p.Path("app")), "apply", "-f", "-")
		var status tiltv1.DockerImageStatus
		harness.Eventually(t, "the build", func() bool {
			status = harness.Get[tiltv1.DockerImage](p, "dockerimage", "app").Status
			return status.Completed != nil
		})
		if status.Completed.Error != "" || len(status.StageStatuses) == 0 {
			t.Fatalf("status: %+v, %+v", status, status.Completed)
		}
		return status.Ref
	}
	p.Up()
	ref := apply()
	// The same inputs are built again once the engine has lost their image.
	p.Run("delete", "dockerimage", "app")
	p.Docker("rmi", ref)
	if text := p.Docker("run", "--rm", "--network=none", apply(), "cat", "/text"); text != name {
		t.Errorf("the image holds %q", text)
	}
}

func newPrivateKey(t *testing.T) string {
	key, err := x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	if err != nil {
		t.Fatal(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
}
