//go:build linux

package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// project is a scratch folder and the daemon in it. Its methods panic when the tool does not do its work.
type project struct {
	tool, dir, scratch string
	env                []string
	daemon             *exec.Cmd
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T { check(err); return value }

func newProject(tool, tiltfile string) *project {
	scratch := must(os.MkdirTemp("", "race-"))
	p := &project{tool: tool, scratch: scratch, dir: filepath.Join(scratch, "project")}
	p.env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "XDG_") })
	p.env = append(p.env, "HOME="+scratch, "DO_NOT_TRACK=1", "TILT_PORT="+strconv.Itoa(freePort()))
	p.write("Tiltfile", tiltfile)
	return p
}

func (p *project) close() {
	p.stop()
	_ = os.RemoveAll(p.scratch)
}

func (p *project) write(name, text string) {
	path := filepath.Join(p.dir, name)
	check(os.MkdirAll(filepath.Dir(path), 0o755))
	check(os.WriteFile(path, []byte(text), 0o644))
}

func (p *project) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(p.dir, name))
	return string(data)
}

func (p *project) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = p.dir, p.env
	return cmd
}

func (p *project) run(program string, args ...string) {
	if out, err := p.command(program, args...).CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%s %v: %v\n%s", program, args, err, out))
	}
}

// up starts the daemon, whose output goes to ../output.
func (p *project) up() {
	output := must(os.Create(filepath.Join(p.scratch, "output")))
	defer func() { _ = output.Close() }()
	p.daemon = p.command(p.tool, "up", "--stream")
	p.daemon.Stdout, p.daemon.Stderr = output, output
	check(p.daemon.Start())
}

func (p *project) stop() {
	if p.daemon != nil {
		_ = p.daemon.Process.Signal(os.Interrupt)
		_ = p.daemon.Wait()
		p.daemon = nil
	}
}

// megabytes reads VmRSS or VmHWM of the daemon.
func (p *project) megabytes(field string) float64 {
	_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", p.daemon.Process.Pid)))), field+":")
	return must(strconv.ParseFloat(strings.Fields(rest)[0], 64)) / 1024
}

// cpu is the daemon's CPU time so far, in milliseconds.
func (p *project) cpu() float64 {
	const schedulerClock = 2 // see clock_getcpuclockid(3)
	var used unix.Timespec
	check(unix.ClockGettime(int32(^p.daemon.Process.Pid<<3|schedulerClock), &used))
	return float64(used.Nano()) / 1e6
}

func freePort() int {
	ln := must(net.Listen("tcp", "127.0.0.1:0"))
	defer func() { _ = ln.Close() }()
	return ln.Addr().(*net.TCPAddr).Port
}

// The short time-out keeps a request to a dying pod from hiding the new one.
var client = &http.Client{Timeout: 250 * time.Millisecond, Transport: &http.Transport{DisableKeepAlives: true}}

func page(port int, path string) string {
	reply, err := client.Get(fmt.Sprintf("http://127.0.0.1:%d/%s", port, path))
	if err != nil {
		return ""
	}
	defer func() { _ = reply.Body.Close() }()
	if body, err := io.ReadAll(reply.Body); err == nil && reply.StatusCode == http.StatusOK {
		return string(body)
	}
	return ""
}

// timed returns the milliseconds from the start of act until done holds. Either may be nil.
func timed(act func(), done func() bool) float64 {
	begin := time.Now()
	if act != nil {
		act()
	}
	for done != nil && !done() {
		if time.Since(begin) > 2*time.Minute {
			panic("no result within two minutes")
		}
		time.Sleep(time.Millisecond)
	}
	return float64(time.Since(begin).Microseconds()) / 1000
}

func median(rounds int, measure func() float64) float64 {
	values := make([]float64, rounds)
	for i := range values {
		values[i] = measure()
	}
	slices.Sort(values)
	return values[rounds/2]
}

// edits is the median time from saving a new value until seen returns it.
func edits(rounds int, save func(value string), seen func() string) float64 {
	return median(rounds, func() float64 {
		time.Sleep(time.Second) // so that each save stands alone
		value := strconv.FormatInt(time.Now().UnixNano(), 10)
		return timed(func() { save(value) }, func() bool { return seen() == value })
	})
}
