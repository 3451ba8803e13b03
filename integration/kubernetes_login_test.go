package integration

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/joust-dev/joust/integration/harness"
	"github.com/joust-dev/joust/internal/certs"
)

// doorkeeper stands before the testbed's API server, and lets in only a token or certificate of the current name.
// As the server does, it judges each request once, so a stream that is open outlives its credentials.
type doorkeeper struct {
	*httptest.Server
	admits atomic.Value
	// remade has it pass for another cluster.
	remade atomic.Bool
}

func newDoorkeeper(t *testing.T) *doorkeeper {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		t.Fatal(err)
	}
	config.NextProtos = []string{"http/1.1"} // for upgrades
	cluster, _ := url.Parse(config.Host)
	behind := httputil.NewSingleHostReverseProxy(cluster)
	behind.FlushInterval, behind.ErrorLog = -1, log.New(io.Discard, "", 0)
	if behind.Transport, err = rest.TransportFor(config); err != nil {
		t.Fatal(err)
	}
	d := &doorkeeper{}
	d.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		if len(r.TLS.PeerCertificates) > 0 {
			name = r.TLS.PeerCertificates[0].Subject.CommonName
		}
		if name != d.admits.Load() {
			http.Error(w, "Unauthorized", http.StatusUnauthorized)
			return
		}
		if d.remade.Load() && r.URL.Path == "/api/v1/namespaces/kube-system" {
			_, _ = io.WriteString(w, `{"metadata": {"uid": "another"}}`)
			return
		}
		r.Header.Del("Authorization")
		behind.ServeHTTP(w, r)
	}))
	d.EnableHTTP2, d.Config.ErrorLog = true, behind.ErrorLog
	d.TLS = &tls.Config{ClientAuth: tls.RequestClientCert, NextProtos: []string{"h2", "http/1.1"}}
	d.StartTLS()
	t.Cleanup(func() { d.CloseClientConnections(); d.Close() })
	return d
}

func TestKubernetesFollowsRotatedCredentials(t *testing.T) {
	t.Parallel()
	p, port := tickingProject(t)
	door, echoPort := newDoorkeeper(t), harness.FreePort(t)
	p.Write("Dockerfile", strings.Replace(p.Read("Dockerfile"), "CMD ", "CMD nc -ll -p 8001 -e cat & ", 1))
	p.Write("Tiltfile", p.Read("Tiltfile")+fmt.Sprintf(`
k8s_resource('web', port_forwards='%d:8001')
k8s_yaml('plain.yaml')
k8s_custom_deploy('custom', 'kubectl apply --validate=false -o yaml -f custom.yaml', 'true', deps=['custom.yaml'])
k8s_resource('custom', pod_readiness='ignore')
update_settings(k8s_upsert_timeout_secs=120)`, echoPort))
	useUser := func(user string) {
		p.Write("login/kubeconfig", fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: testbed, users: [{name: me, user: {%s}}],
contexts: [{name: testbed, context: {cluster: testbed, user: me, namespace: %s}}],
clusters: [{name: testbed, cluster: {server: %q, insecure-skip-tls-verify: true}}]}`, user, p.Namespace, door.URL))
	}
	certificate := func(name string) certs.Pair {
		pair, err := certs.NewAuthority(certs.Holder{Subject: certs.Named(name), Client: true})
		if err != nil {
			t.Fatal(err)
		}
		return pair
	}
	answer := func(status map[string]string) {
		text, _ := json.Marshal(map[string]any{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status})
		p.Write("login/answer", string(text))
	}
	p.Write("login/plugin", "#!/bin/sh\ncat \"$ANSWER\" 2>/dev/null || { echo 'run corp-login first' >&2; exit 1; }\n")
	plugin := fmt.Sprintf("exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: ./plugin, env: [{name: ANSWER, value: %q}]}", p.Path("login/answer"))
	edit := func(file, word string) {
		p.Write(file+".yaml", fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {word: %s}}", file, word))
	}
	deploy := func(file, word string) {
		t.Helper()
		edit(file, word)
		harness.Eventually(t, file+" to be deployed with "+word, func() bool { return kubeField(p, "configmap/"+file, ".data.word") == word })
	}

	door.admits.Store("first")
	useUser("token: first")
	edit("plain", "first")
	edit("custom", "first")
	upWith(p, "KUBECONFIG="+p.Path("login/kubeconfig"))
	harness.AwaitPage(t, port, "/", "start")
	p.Live()
	var open net.Conn
	harness.Eventually(t, "an echo", func() bool { open = dialAndSend(t, echoPort, ""); return echoes(open) })

	for _, way := range []struct {
		name, user string
		renew      func(name string)
	}{
		{"token-file", "tokenFile: token", func(name string) { p.Write("login/token", name) }},
		{"certificate", "client-certificate: crt, client-key: key", func(name string) {
			pair := certificate(name)
			p.Write("login/crt", string(pair.Certificate))
			p.Write("login/key", string(pair.Key))
		}},
		{"plugin-token", plugin, func(name string) { answer(map[string]string{"token": name}) }},
		{"plugin-certificate", plugin, func(name string) {
			pair := certificate(name)
			answer(map[string]string{"clientCertificateData": string(pair.Certificate), "clientKeyData": string(pair.Key)})
		}},
	} {
		// The kubeconfig is rewritten, and a command is the first to need it.
		way.renew(way.name)
		useUser(way.user)
		door.admits.Store(way.name)
		deploy("custom", way.name)
		deploy("plain", way.name)
		// Then only what it points at changes.
		way.renew(way.name + "-again")
		door.admits.Store(way.name + "-again")
		deploy("plain", way.name+"-again")
		p.Live()
	}
	if !echoes(open) {
		t.Error("new credentials cut a forwarded connection")
	}

	// A login that has lapsed is named, with the plug-in's own words, and heals.
	p.Remove("login/answer")
	door.admits.Store("last")
	edit("plain", "last")
	harness.Eventually(t, "the status to say why", func() bool {
		return strings.Contains(p.Try("get", "cluster", "default", "-o", "json").Stdout, "run corp-login first")
	})
	p.Daemon().AwaitOutput("Log in to the cluster again")
	p.Write("www/index.html", "meanwhile")
	answer(map[string]string{"token": "last"})
	deploy("plain", "last")
	harness.AwaitPage(t, port, "/", "meanwhile")
	wantEveryTick(p)

	// A cluster that is made anew at the same address gets everything again.
	p.Kubectl("delete", "deployment/web", "configmap/plain", "configmap/custom")
	door.remade.Store(true)
	door.CloseClientConnections()
	for _, object := range []string{"deployment/web", "configmap/plain", "configmap/custom"} {
		harness.Eventually(t, object+" to be back", func() bool { return kubeUID(p, object) != "" })
	}
}

func echoes(conn net.Conn) bool {
	_ = conn.SetDeadline(time.Now().Add(harness.Patience))
	_, _ = io.WriteString(conn, "x")
	n, _ := conn.Read(make([]byte, 1))
	return n == 1
}

// dialAndSend starts a request that finishRequest ends.
func dialAndSend(t *testing.T, port int, start string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
	if err == nil {
		t.Cleanup(func() { _ = conn.Close() })
		_, err = io.WriteString(conn, start)
	}
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

func finishRequest(conn net.Conn) string {
	_ = conn.SetDeadline(time.Now().Add(harness.Patience))
	_, _ = io.WriteString(conn, "\r\n")
	reply, _ := io.ReadAll(conn)
	return string(reply)
}
