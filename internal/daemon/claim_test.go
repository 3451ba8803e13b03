package daemon

import (
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/instance"
)

func TestClaimPort(t *testing.T) {
	// The port stands for the default one, so there must be room after it.
	var port int
	for port == 0 || port > 65000 {
		holder, err := listen("localhost", 0)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = holder.Close() })
		port = holder.Addr().(*net.TCPAddr).Port
	}
	running := []instance.Record{{Tiltfile: "/a/Tiltfile", Port: port}}
	claim := func(tiltfile string, port int, given bool) (int, error) {
		web, err := claimPort(Options{Options: controller.Options{Tiltfile: tiltfile, Host: "localhost", Port: port}, PortGiven: given}, running)
		if err != nil {
			return 0, err
		}
		return web.Addr().(*net.TCPAddr).Port, web.Close()
	}

	if got, err := claim("/b/Tiltfile", port, false); err != nil || got <= port {
		t.Errorf("another project on the taken default %d: %d, %v", port, got, err)
	}
	if _, err := claim("/b/Tiltfile", port, true); err == nil || !strings.Contains(err.Error(), "--port") {
		t.Errorf("a taken port that was asked for: %v", err)
	}
	for _, given := range []bool{false, true} {
		if _, err := claim("/a/Tiltfile", port, given); !errors.As(err, new(*AlreadyRunningError)) {
			t.Errorf("the same Tiltfile again, port given %v: %v", given, err)
		}
	}
	if _, err := claim("/a/Tiltfile", 0, true); err != nil {
		t.Errorf("the same Tiltfile on another port: %v", err)
	}
}
