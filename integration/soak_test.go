package integration

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/joust-dev/joust/integration/harness"
)

// soak is a project with a synced pod, a local copy and a local server, all fed from one folder.
type soak struct {
	*harness.Project
	random      *rand.Rand
	image       string
	pod, server int // ports
	files       map[string]string
	edits       int
}

func (s *soak) writeTiltfile() {
	s.Write("Tiltfile", harness.Allow+fmt.Sprintf(`
docker_build('%s', 'app', live_update=[fall_back_on('app/base'), sync('app/www', '/www')])
k8s_yaml('app.yaml')
k8s_resource('app', port_forwards='%d:8000')
local_resource('local', 'rm -rf copy; cp -R app/www copy || true', deps=['app/www'], allow_parallel=True,
               serve_cmd='exec busybox httpd -f -p 127.0.0.1:%d -h copy', serve_env={'EDITION': '%d'},
               readiness_probe=probe(tcp_socket=tcp_socket_action(%[3]d, host='127.0.0.1')))
`, s.image, s.pod, s.server, s.edits))
}

func (s *soak) save() {
	name := fmt.Sprintf("%d/%d", s.random.IntN(3), s.random.IntN(4))
	s.files[name] = "edit " + strconv.Itoa(s.edits)
	s.Write("app/www/"+name, s.files[name])
}

// act does one random thing, and does not wait for its effect.
func (s *soak) act() {
	s.edits++
	switch n := s.random.IntN(100); {
	case n < 62:
		s.save()
	case n < 72:
		folder := strconv.Itoa(s.random.IntN(3))
		s.Remove("app/www/" + folder)
		for name := range s.files {
			if strings.HasPrefix(name, folder+"/") {
				s.files[name] = ""
			}
		}
	case n < 82:
		s.writeTiltfile()
	case n < 86:
		s.Write("Tiltfile", "fail('a typo')")
		s.Try("wait", "--live", "(Tiltfile)")
		s.writeTiltfile()
	case n < 90:
		s.Write("app/base", strconv.Itoa(s.edits))
	case n < 94:
		s.Kubectl("delete", "pods", "--all", "--wait=false")
	case n < 97:
		s.Run("disable", "local")
		s.Run("enable", "local")
	default:
		s.Run("trigger", "local")
	}
}

// settle waits until both servers have exactly the files.
func (s *soak) settle() {
	s.T.Helper()
	harness.Eventually(s.T, "everything to be live", func() bool { return s.Try("wait", "--live").Code == 0 })
	for _, port := range []int{s.pod, s.server} {
		harness.AwaitPage(s.T, port, "/always", "here")
		for name, text := range s.files {
			harness.AwaitPage(s.T, port, "/"+name, text)
		}
	}
}

func (s *soak) round() {
	s.T.Helper()
	for range 12 {
		s.act()
		time.Sleep(time.Duration(s.random.IntN(40)) * time.Millisecond) // so that acts meet updates at any stage
	}
	s.settle()
}

type usage struct{ Goroutines, Descriptors, HeapBytes, LogBytes int }

// besideLogs is the heap less the lines that are kept, which have bounds of their own.
func (u usage) besideLogs() int { return u.HeapBytes - u.LogBytes }

func (s *soak) usage() (u usage) {
	s.T.Helper()
	if err := json.Unmarshal([]byte(harness.Fetch(s.Port, "/api/dump/runtime")), &u); err != nil {
		s.T.Fatal(err)
	}
	open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", s.Daemon().PID()))
	u.Descriptors = len(open)
	return u
}

// TestSoak does random things to a project, and checks that it always comes right and leaks nothing.
// JOUST_SOAK is how long it goes on (by default, a few rounds) and JOUST_SOAK_SEED picks the things.
func TestSoak(t *testing.T) {
	t.Parallel()
	length, err := time.ParseDuration(cmp.Or(os.Getenv("JOUST_SOAK"), "0s"))
	seed, seedErr := strconv.ParseUint(cmp.Or(os.Getenv("JOUST_SOAK_SEED"), "1"), 10, 64)
	if err != nil || seedErr != nil {
		t.Fatal(err, seedErr)
	}
	if runtime.GOOS != "linux" {
		t.Skip("it counts descriptors in /proc")
	}
	s := &soak{random: rand.New(rand.NewPCG(seed, 0)), image: harness.UniqueName("soak"),
		pod: harness.FreePort(t), server: harness.FreePort(t), files: map[string]string{}}
	s.Project = harness.NewInCluster(t, harness.Files{
		"app/Dockerfile": "FROM busybox\nCOPY base /\nCOPY www /www\nCMD [\"httpd\", \"-f\", \"-p\", \"8000\", \"-h\", \"/www\"]\n",
		"app/base":       "", "app/www/always": "here",
		"app.yaml": `{apiVersion: apps/v1, kind: Deployment, metadata: {name: app}, spec: {selector: {matchLabels: {app: a}}, template: {
			metadata: {labels: {app: a}}, spec: {terminationGracePeriodSeconds: 1, containers: [{name: c, image: ` + s.image + `}]}}}}`,
	})
	s.writeTiltfile()
	s.Up()
	s.settle()

	// The first part restarts the daemon. The second keeps one, so that a leak would show.
	begin := time.Now()
	for first := true; first || time.Since(begin) < length/3; first = false {
		s.round()
		s.act()
		s.Daemon().Stop([]os.Signal{syscall.SIGKILL, os.Interrupt}[s.random.IntN(2)])
		s.save()
		s.Up()
		s.settle()
	}
	// The store's history has to fill before the heap can be flat.
	for first := true; first || time.Since(begin) < length/2; first = false {
		s.round()
	}
	before, rounds := s.usage(), 0
	for ; rounds < 2 || time.Since(begin) < length; rounds++ {
		s.round()
	}
	var after usage
	defer func() {
		t.Logf("seed %d: %d acts; over the last %d rounds, from %+v to %+v", seed, s.edits, rounds, before, after)
	}()
	harness.Eventually(t, "the daemon to be as small as before", func() bool {
		after = s.usage()
		// The margins are connections that come and go, at 800 KB a tunnel, and the store's history, which is trimmed by halves.
		return after.Goroutines <= before.Goroutines+25 && after.Descriptors <= before.Descriptors+12 && after.besideLogs() <= before.besideLogs()+4<<20
	})
}
