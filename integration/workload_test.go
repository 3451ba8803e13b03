package integration

import (
	"bufio"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/joust-dev/joust/integration/harness"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

func TestWorkloadsAsProcesses(t *testing.T) {
	t.Parallel()
	checkFleet(t, startFleet(t, false))
}

func TestWorkloadsInKubernetes(t *testing.T) {
	t.Parallel()
	harness.NeedTestbed(t)
	checkFleet(t, startFleet(t, true))
}

func checkFleet(t *testing.T, f fleet) {
	// One by one, so that the wait for each is bounded, however slow the cluster is.
	for _, name := range []string{"web", "friend", "stranger", "rolling", "sleepy", "elastic", "single", "slow", "checked", "late"} {
		f.endpoint(name)
	}
	f.together(t, map[string]func(fleet){
		"rules and secrets": func(f fleet) { checkSecrets(f); checkRetries(f); checkOutsiders(f); checkCallers(f) },
		"rollout":           checkRollout,
		"scaling":           func(f fleet) { checkScaleToZero(f); checkAutoscaling(f) },
		"streams and jobs":  func(f fleet) { checkStreams(f); checkCron(f) },
		"stateful":          checkStateful,
		"probes":            func(f fleet) { checkProbes(f); checkLiveUpdate(f) },
	})
	if !t.Failed() {
		checkRestartAndDown(f)
	}
}

func reasonOf(s joustv1.WorkloadStatus) string {
	if ready := s.Ready(); ready != nil {
		return ready.Reason
	}
	return ""
}

func checkRollout(f fleet) {
	// Replicas are drained, so no request needs a retry. These exit at once on SIGTERM.
	edit := `{"requestRetryPolicy": {"attempts": 0}, "containers": [{"env": [%s,
		{"name": "ABRUPT", "value": "1"}, {"name": "GATE", "value": "http://gate.default.cpln.local:8080"}]}]}`
	f.edit("rolling", edit, `{"name": "VERSION", "value": "1"}`)
	address := f.endpoint("rolling")
	var stop atomic.Bool
	var served atomic.Int64
	var clients sync.WaitGroup
	finish := func() { stop.Store(true); clients.Wait() }
	defer finish()
	for range 2 {
		clients.Go(func() {
			for ; !stop.Load(); time.Sleep(20 * time.Millisecond) {
				if got := visit(address + "/env?key=VERSION"); got.status != http.StatusOK {
					f.T.Errorf("a request failed during a rollout: %+v", got)
				}
				served.Add(1)
			}
		})
	}
	awaitLoad := func() {
		from := served.Load()
		harness.Eventually(f.T, "more requests", func() bool { return served.Load() > from+10 })
	}
	awaitLoad()
	held := make(chan string, 1)
	go func() {
		resp, err := visitor.Post(address+"/hold?key=rolling", "text/plain", strings.NewReader("once"))
		if err != nil {
			held <- err.Error()
			return
		}
		_ = resp.Body.Close()
		held <- resp.Status
	}()
	holder := f.awaitNotes("rolling", 1)[0]
	f.Write("rolling.json", fmt.Sprintf(edit, `{"name": "VERSION", "value": "2"}`))
	f.await("rolling", "to retire the replica that holds a request", func(s joustv1.WorkloadStatus) bool {
		return len(held) > 0 || slices.ContainsFunc(s.Replicas, func(r joustv1.WorkloadReplica) bool {
			return r.Name == holder && r.State == joustv1.ReplicaTerminating
		})
	})
	awaitLoad()
	f.gate("set", "rolling")
	if got := <-held; got != "200 OK" {
		f.T.Errorf("a POST that was under way throughout the rollout got %s", got)
	}
	f.Live("rolling")
	f.await("rolling", "to run only the new version", func(s joustv1.WorkloadStatus) bool {
		return !slices.ContainsFunc(s.Replicas, func(r joustv1.WorkloadReplica) bool { return !r.Current })
	})
	f.expect(address+"/env?key=VERSION", 200, "2")
	before := f.await("rolling", "to lose its old replicas", func(s joustv1.WorkloadStatus) bool { return s.CurrentReplicaCount == 2 && s.ReadyReplicas == 2 })
	awaitLoad()

	f.Write("rolling.json", fmt.Sprintf(edit, `{"name": "VERSION", "value": "3"}, {"name": "CRASH", "value": "1"}`))
	f.await("rolling", "to crash", func(s joustv1.WorkloadStatus) bool { return reasonOf(s) == joustv1.ReasonCrashLoop })
	awaitLoad()
	f.expect(address+"/env?key=VERSION", 200, "2")
	finish()

	f.Write("rolling.json", `{"removed": true}`)
	harness.Eventually(f.T, "the deleted workload to leave nothing", func() bool {
		if f.inCluster() && f.Kubectl("get", "pods,deployments,services", "-l", "joust.dev/workload=rolling", "-o", "name") != "" {
			return false
		}
		running := func(r joustv1.WorkloadReplica) bool {
			process, err := os.FindProcess(int(r.PID))
			return r.PID != 0 && err == nil && process.Signal(syscall.Signal(0)) == nil
		}
		return !harness.Listening(portOfURL(address)) && !slices.ContainsFunc(before.Replicas, running)
	})
}

func portOfURL(address string) int {
	parsed, _ := url.Parse(address)
	port, _ := strconv.Atoi(parsed.Port())
	return port
}

func checkScaleToZero(f fleet) {
	address := f.endpoint("sleepy")
	asleep := func(s joustv1.WorkloadStatus) bool {
		return reasonOf(s) == joustv1.ReasonScaledToZero && s.CurrentReplicaCount == 0
	}
	if status := f.status("sleepy"); !asleep(status) {
		f.T.Fatalf("it runs before any request: %+v", status)
	}
	f.expect(address+"/identity", 200, "sleepy-")
	f.await("sleepy", "to go back to sleep", asleep)
	f.visitAll(20, address+"/identity")("sleepy-")
}

func checkAutoscaling(f fleet) {
	elastic, single := f.visitAll(8, f.endpoint("elastic")+"/hold?key=elastic"), f.visitAll(3, f.endpoint("single")+"/hold?key=single")
	// At a target of 2, a second replica shows that the third request has come, and is waiting.
	if holders := f.awaitNotes("single", 2); len(holders) != 2 || holders[0] == holders[1] {
		f.T.Errorf("with maxConcurrency 1, requests are held by %v", holders)
	}
	f.gate("set", "single")
	single("1")

	f.await("elastic", "to have 4 replicas", func(s joustv1.WorkloadStatus) bool { return s.DesiredReplicas == 4 && s.ReadyReplicas == 4 })
	f.gate("set", "elastic")
	elastic("")
}

func checkStreams(f fleet) {
	address := f.endpoint("slow")
	// On a slow machine the time limit of one second may cut the opening itself.
	var events *http.Response
	harness.Eventually(f.T, "an event stream", func() bool {
		var err error
		if events, err = visitor.Get(address + "/events?key=events"); err == nil && events.StatusCode != http.StatusOK {
			return events.Body.Close() != nil
		}
		return err == nil
	})
	defer func() { _ = events.Body.Close() }()
	var socket *websocket.Conn
	harness.Eventually(f.T, "a websocket", func() bool {
		socket, _, _ = websocket.DefaultDialer.Dial("ws"+strings.TrimPrefix(address, "http")+"/socket", nil)
		return socket != nil
	})
	defer func() { _ = socket.Close() }()
	lines := bufio.NewScanner(events.Body)
	if !lines.Scan() || lines.Text() != "first" {
		f.T.Fatalf("the first event is %q: %v", lines.Text(), lines.Err())
	}

	// Once a later request has timed out, both are past the limit too.
	f.expect(address+"/hold?key=events", 504, "Gateway Timeout")
	f.gate("set", "events")
	if !lines.Scan() || lines.Text() != "second" {
		f.T.Errorf("the second event is %q: %v", lines.Text(), lines.Err())
	}
	_ = socket.WriteMessage(websocket.TextMessage, []byte("still there"))
	if _, echo, err := socket.ReadMessage(); string(echo) != "still there" {
		f.T.Errorf("the websocket echoed %q: %v", echo, err)
	}
}

func checkCron(f fleet) {
	awaitRuns := func(name string, want ...string) joustv1.WorkloadStatus {
		f.T.Helper()
		return f.await(name, fmt.Sprint("to have the runs ", want), func(s joustv1.WorkloadStatus) bool {
			return slices.EqualFunc(s.Runs, want, func(run joustv1.WorkloadRun, state string) bool { return run.State == state })
		})
	}
	// Each run waits for the gate, so none ends until the test lets it.
	f.awaitNotes("forbid", 1)
	f.Daemon().AwaitOutput("Skipping a run, as forbid-")
	awaitRuns("forbid", joustv1.RunActive)

	for _, name := range []string{"replace", "allow"} {
		f.endpoint(name)
		f.trigger(name)
		f.awaitNotes(name, 1)
		f.trigger(name)
		f.awaitNotes(name, 2)
	}
	awaitRuns("replace", joustv1.RunRemoved, joustv1.RunActive)
	awaitRuns("allow", joustv1.RunActive, joustv1.RunActive)
	f.await("replace", "to stop its first run", func(s joustv1.WorkloadStatus) bool { return s.CurrentReplicaCount == 1 })
	f.gate("set", "replace")
	f.gate("set", "allow")
	if code := awaitRuns("replace", joustv1.RunRemoved, joustv1.RunFailed).Runs[1].ExitCode; code != 3 {
		f.T.Errorf("the failed run has exit code %d, want 3", code)
	}
	awaitRuns("allow", joustv1.RunSucceeded) // the history holds one

	f.trigger("late")
	awaitRuns("late", joustv1.RunRemoved)
}

func checkStateful(f fleet) {
	f.gate("set", "unready db-0")
	f.Run("trigger", "db")
	f.awaitNotes("probed db-0", 2)
	status := f.await("db", "to have a replica", func(s joustv1.WorkloadStatus) bool { return len(s.Replicas) > 0 })
	if len(status.Replicas) != 1 || status.Replicas[0].Name != "db-0" || status.Replicas[0].Ready {
		f.T.Fatalf("while db-0 is held unready, the replicas are %+v", status.Replicas)
	}
	f.gate("unset", "unready db-0")
	f.Live("db")

	status = f.status("db")
	if len(status.LoadBalancer) != 2 || !slices.Equal(status.ReplicaInternalNames, []string{"replica-0.db.default.cpln.local", "replica-1.db.default.cpln.local"}) {
		f.T.Fatalf("the replicas' addresses are %v and %v", status.LoadBalancer, status.ReplicaInternalNames)
	}
	var identities []string
	for i, own := range status.LoadBalancer {
		name := fmt.Sprintf("db-%d", i)
		identities = append(identities, f.expect(own.URL+"/identity", 200, name+" ").body)
		f.expect(own.URL+"/env?key=JOUST_REPLICA", 200, strconv.Itoa(i))
		f.expect(status.Endpoint+"/identity", 200, name+" ", "Host", status.ReplicaInternalNames[i])
		f.expect(own.URL+"/file?key=DATA&name=kept&text="+name, 200, "<nil>")
	}
	f.trigger("db")
	for i, own := range status.LoadBalancer {
		if f.expect(own.URL+"/identity", 200, "db-").body == identities[i] {
			f.T.Errorf("a trigger did not replace db-%d", i)
		}
		f.expect(own.URL+"/file?key=DATA&name=kept", 200, fmt.Sprintf("db-%d", i))
	}
}

func checkProbes(f fleet) {
	address := f.endpoint("checked")
	replicas := f.await("checked", "to be ready", func(s joustv1.WorkloadStatus) bool { return s.ReadyReplicas == 2 }).Replicas
	unready, other := replicas[0].Name, replicas[1].Name
	replica := func(name string, done func(joustv1.WorkloadReplica) bool) func(joustv1.WorkloadStatus) bool {
		return func(s joustv1.WorkloadStatus) bool {
			return slices.ContainsFunc(s.Replicas, func(r joustv1.WorkloadReplica) bool { return r.Name == name && done(r) })
		}
	}
	f.gate("set", "unready "+unready)
	f.await("checked", "to take a replica out", replica(unready, func(r joustv1.WorkloadReplica) bool { return !r.Ready }))
	f.visitAll(10, address+"/identity")(other + " ")

	f.expect(address+"/sicken", 200, other)
	f.await("checked", "to restart a replica", replica(other, func(r joustv1.WorkloadReplica) bool { return r.Restarts > 0 && r.Ready }))
	// Each of these was acknowledged before its writer went on.
	if notes := f.awaitNotes(other, 2); !slices.Equal(notes[:2], []string{"preStop", "SIGTERM"}) {
		f.T.Errorf("it was stopped by %v", notes)
	}
	f.gate("unset", "unready "+unready)
	f.await("checked", "to put the replica back", replica(unready, func(r joustv1.WorkloadReplica) bool { return r.Ready && r.Restarts == 0 }))
}

func checkLiveUpdate(f fleet) {
	if !f.inCluster() {
		return
	}
	address := f.endpoint("synced")
	identity := f.expect(address+"/identity", 200, "synced-").body
	f.Write("pages/index", "two")
	f.Live("synced")
	f.expect(address+"/file?key=PAGES&name=index", 200, "two")
	f.expect(address+"/identity", 200, identity)
	if images := f.status("synced").ResolvedImages; images == nil || !strings.HasPrefix(images.Images[0].Digest, "sha256:") {
		f.T.Errorf("the resolved images are %+v", images)
	}
}

func checkRestartAndDown(f fleet) {
	address := f.endpoint("slow")
	f.edit("slow", `{"defaultOptions": {"timeoutSeconds": 600}}`)
	identity := f.expect(address+"/identity", 200, "slow-").body
	f.Daemon().Stop(os.Interrupt)
	f.Up("slow")
	if again := f.endpoint("slow"); again != address {
		f.T.Errorf("the endpoint moved from %s to %s", address, again)
	}
	if again := f.expect(address+"/identity", 200, "slow-").body; (again == identity) != f.inCluster() {
		f.T.Errorf("the replica was %s and is %s; only a pod outlives the daemon", identity, again)
	}
	f.Daemon().Stop(os.Interrupt)

	if output := f.Run("down", "--delete-volumes"); !strings.Contains(output, "volumes/data") && !strings.Contains(output, "volume set data") {
		f.T.Errorf("down did not delete the volume set:\n%s", output)
	}
	if f.inCluster() {
		harness.Eventually(f.T, "down to leave nothing", func() bool {
			return f.Kubectl("get", "deployments,statefulsets,daemonsets,jobs,services,secrets", "-o", "name") == ""
		})
	}
}
