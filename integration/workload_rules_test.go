package integration

import (
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/joust-dev/joust/integration/harness"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

const posedAs = "X-Joust-Client-IP"

func checkSecrets(f fleet) {
	const password = "tangerine-7421"
	address := f.endpoint("web")
	f.expect(address+"/env?key=PASSWORD", 200, password)
	f.expect(address+"/file?key=JOUST_VOLUME_0&name=password", 200, password)
	f.expect(address+"/file?key=NOTES&name=hello", 200, "from the host")
	if !f.inCluster() { // the image has no shell
		if got := f.Run("exec", "web", "--", "sh", "-c", "echo $PASSWORD"); strings.TrimSpace(got) != password {
			f.T.Errorf("exec sees the secret as %q", got)
		}
	}
	harness.Eventually(f.T, "the replica's log", func() bool { return strings.Contains(f.Run("logs", "web"), "the password is") })
	f.Run("snapshot", "create", "snapshot.out")
	shown := f.Daemon().Output() + f.Read("snapshot.out")
	for _, kind := range []string{"workloads", "secrets", "cmds", "kubernetesapplys"} {
		shown += f.Run("get", kind, "-o", "yaml")
	}
	if strings.Contains(shown, password) || strings.Contains(shown, base64.StdEncoding.EncodeToString([]byte(password))) {
		f.T.Error("the secret's value shows in a log, a snapshot or an object")
	}
	replica := f.status("web").Replicas[0].Name
	if page := harness.Fetch(f.Port, "/workloads/web/metrics"); page != fmt.Sprintf("kept_total{replica=%q} 1\n", replica) {
		f.T.Errorf("the metrics are %q", page)
	}
}

func checkRetries(f fleet) {
	address := f.endpoint("web")
	f.expect(address+"/flaky?key=retried", 200, "flaky")
	f.edit("web", `{"requestRetryPolicy": {"attempts": 0}}`)
	f.expect(address+"/flaky?key=once", 503, "flaky")
	f.expect(f.endpoint("friend")+"/protocol", 200, "HTTP/2.0")
}

func checkOutsiders(f fleet) {
	address, port := f.endpoint("web"), harness.FreePort(f.T)
	refused := func(rule string, headers ...string) {
		f.T.Helper()
		if got := f.expect(address+"/identity", 403, "", headers...); !strings.HasSuffix(got.reason, rule) {
			f.T.Errorf("refused by %s, want %s", got.reason, rule)
		}
	}
	f.edit("web", `{"firewallConfig": {"external": {"inboundAllowCIDR": []}}}`)
	refused("inboundAllowCIDR")

	f.edit("web", `{
		"firewallConfig": {"external": {"inboundAllowCIDR": ["127.0.0.0/8", "10.0.0.0/8"], "inboundBlockedCIDR": ["127.0.0.2", "10.9.0.0/16"]}},
		"loadBalancer": {"direct": {"enabled": true, "ports": [
			{"externalPort": %[1]d, "protocol": "TCP"}, {"externalPort": %[1]d, "protocol": "UDP", "containerPort": 5353}]}}}`, port)
	f.expect(address+"/header?key=X-Forwarded-For", 200, "10.1.1.1", posedAs, "10.1.1.1")
	refused("inboundBlockedCIDR", posedAs, "10.9.1.1")
	refused("inboundAllowCIDR", posedAs, "192.0.2.1")
	from := func(local net.Addr) net.Conn {
		conn, err := (&net.Dialer{LocalAddr: local}).Dial(local.Network(), fmt.Sprintf("127.0.0.1:%d", port))
		if err != nil {
			f.T.Fatal(err)
		}
		f.T.Cleanup(func() { _ = conn.Close() })
		_ = conn.SetDeadline(time.Now().Add(harness.Patience))
		return conn
	}
	allowed, blocked := net.IPv4(127, 0, 0, 1), net.IPv4(127, 0, 0, 2)
	for _, ip := range []net.IP{allowed, blocked} {
		conn := from(&net.TCPAddr{IP: ip})
		_, _ = io.WriteString(conn, "GET /identity HTTP/1.0\r\n\r\n")
		if reply, _ := io.ReadAll(conn); strings.Contains(string(reply), "200 OK") != ip.Equal(allowed) {
			f.T.Errorf("TCP from %v got %q", ip, reply)
		}
	}
	friend, foe := from(&net.UDPAddr{IP: allowed}), from(&net.UDPAddr{IP: blocked})
	harness.Eventually(f.T, "a UDP echo", func() bool {
		_ = friend.SetDeadline(time.Now().Add(time.Second))
		_, _ = io.WriteString(foe, "foe")
		_, _ = io.WriteString(friend, "friend")
		echo := make([]byte, 16)
		n, _ := friend.Read(echo)
		return string(echo[:n]) == "friend"
	})
	if got := f.expect(address+"/gate/notes?key=udp", 200, "friend"); strings.Contains(got.body, "foe") {
		f.T.Errorf("the replica got the datagrams %s", got.body)
	}

	f.edit("web", `{
		"firewallConfig": {"external": {"http": {"inboundHeaderFilter": [{"key": "X-Country", "allowedValues": ["^FR$"]}]}}},
		"loadBalancer": {"geoLocation": {"enabled": true, "headers": {"country": "X-Country"},
			"table": [{"cidr": "192.0.2.0/24", "country": "DE"}, {"cidr": "192.0.2.128/25", "country": "FR"}]}}}`)
	f.expect(address+"/header?key=X-Country", 200, "FR", posedAs, "192.0.2.200", "X-Country", "US")
	refused("inboundHeaderFilter", posedAs, "192.0.2.1", "X-Country", "FR")
	refused("inboundHeaderFilter", "X-Country", "FR")
}

// checkCallers has friend and stranger on the back end under test. The gate is always a process.
func checkCallers(f fleet) {
	f.edit("web", `{}`)
	address := f.endpoint("web")
	identity := f.expect(address+"/identity", 200, "web-").body
	answers := func(want map[string]string) {
		f.T.Helper()
		for caller, status := range want {
			var got visited
			call := f.endpoint(caller) + "/call?key=WEB"
			// Status 0 is a pod whose Service the cluster has not set up yet.
			harness.Eventually(f.T, caller+" to reach the proxy", func() bool { got = visit(call); return got.body != "0" })
			if got.body != status {
				f.T.Errorf("%s got %+v, want %s", caller, got, status)
			}
		}
	}
	answers(map[string]string{"friend": "200", "gate": "200", "stranger": "403"})
	f.edit("web", `{"firewallConfig": {"internal": {"inboundAllowType": "workload-list", "inboundAllowWorkload": ["//gvc/other/workload/stranger"]}}}`)
	answers(map[string]string{"friend": "403", "gate": "403", "stranger": "200"})
	f.expect(address+"/identity", 200, identity)
}

func TestWorkloadsExample(t *testing.T) {
	t.Parallel()
	f := fleet{Project: harness.Example(t, "workloads")}
	port := harness.FreePort(t)
	f.Up("--", "--port", fmt.Sprint(port))
	f.Live()
	shop := fmt.Sprintf("http://127.0.0.1:%d", port)
	status := f.await("shop", "to have two replicas", func(s joustv1.WorkloadStatus) bool { return len(s.Replicas) == 2 })
	if status.Replicas[0].PID == status.Replicas[1].PID || portOfURL(status.Endpoint) != port {
		t.Errorf("the shop is %+v", status)
	}
	if got := f.expect(shop+"/", 200, ""); !strings.Contains(got.body, "Teapot") {
		t.Errorf("the page lacks the catalog: %s", got.body)
	}
	if reason := reasonOf(f.status("thumbs")); reason != joustv1.ReasonScaledToZero {
		t.Errorf("before its first request, thumbs is %s", reason)
	}
	f.expect(shop+"/thumb/Teapot", 200, "<svg")
	f.trigger("report")
	f.await("report", "to succeed", func(s joustv1.WorkloadStatus) bool {
		return slices.ContainsFunc(s.Runs, func(run joustv1.WorkloadRun) bool { return run.State == joustv1.RunSucceeded })
	})

	f.Write("catalog/main.go", strings.Replace(f.Read("catalog/main.go"), "Lance", "Gauntlet", 1))
	harness.Eventually(t, "the edit to be served", func() bool { return strings.Contains(f.expect(shop+"/", 200, "").body, "Gauntlet") })
}

func TestWorkloadMistakes(t *testing.T) {
	t.Parallel()
	const good = "kind: workload\nname: idle\nspec:\n  type: standard\n  identityLink: //identity/x\n  containers:\n  - name: main\n    command: sleep\n    args: ['600']\n"
	f := fleet{Project: harness.New(t, harness.Files{"Tiltfile": "workload_yaml('idle.yaml')", "idle.yaml": good})}
	f.Up()
	f.Live()
	pid := f.status("idle").Replicas[0].PID
	f.Daemon().AwaitOutput("CloudOnly: spec.identityLink")
	stillRuns := func(s joustv1.WorkloadStatus) {
		t.Helper()
		if len(s.Replicas) != 1 || s.Replicas[0].PID != pid || !s.Replicas[0].Ready {
			t.Fatalf("the running version did not stay: %+v", s.Replicas)
		}
	}

	f.Write("idle.yaml", good+"    memroy: 1Gi\n")
	f.Daemon().AwaitOutput("idle.yaml:10: spec.containers[0].memroy: unknown field")
	stillRuns(f.status("idle"))

	f.Write("idle.yaml", good+"    env: [{name: TOKEN, value: 'cpln://secret/token'}]\n")
	stillRuns(f.await("idle", "to miss its secret", func(s joustv1.WorkloadStatus) bool { return reasonOf(s) == joustv1.ReasonSecretMissing }))

	// Objects made by hand work like those of a Tiltfile.
	f.RunInput(`{"apiVersion": "joust.dev/v1alpha1", "kind": "Secret", "metadata": {"name": "token"}, "spec": {"type": "opaque", "data": {"payload": "clementine-93"}}}
		{"apiVersion": "joust.dev/v1alpha1", "kind": "Workload", "metadata": {"name": "manual"}, "spec": {"containers": [{
			"local": {"command": ["sh", "-c", "printf %s $(TOKEN) > token; exec sleep 600"], "dir": "`+f.Dir+`"}, "env": [{"name": "TOKEN", "value": "cpln://secret/token"}]}]}}`,
		"apply", "-f", "-")
	f.AwaitFile("token", "clementine-93")
	f.await("idle", "to use its secret", func(s joustv1.WorkloadStatus) bool { return reasonOf(s) == joustv1.ReasonServing })
	if shown := f.Run("get", "secret", "token", "-o", "yaml") + f.Run("get", "cmds", "-o", "yaml"); strings.Contains(shown, "clementine") {
		t.Errorf("the secret shows:\n%s", shown)
	}
}
