// Package browser opens web addresses in the user's browser.
package browser

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/joust-dev/joust/internal/usererr"
)

// failureWait is how long an opener gets to fail. One that runs on is the browser itself.
const failureWait = 500 * time.Millisecond

// Open shows an http or https address with $BROWSER, or else the system's
// opener. It refuses other schemes, since those can start any program.
func Open(address string) error {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	if parsed, err := url.Parse(address); err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return fmt.Errorf("only http and https links are opened, not %q", address)
	}
	args := append(opener(), address)
	cmd := exec.Command(args[0], args[1:]...)
	detach(cmd)
	err := cmd.Start()
	if err == nil {
		ended := make(chan error, 1)
		go func() { ended <- cmd.Wait() }()
		select {
		case err = <-ended:
		case <-time.After(failureWait):
		}
	}
	if err != nil {
		return &usererr.Error{What: "cannot open " + address, Cause: err, Next: "Set $BROWSER to a program that can."}
	}
	return nil
}

func opener() []string {
	switch chosen := os.Getenv("BROWSER"); {
	case chosen != "":
		return []string{chosen}
	case runtime.GOOS == "darwin":
		return []string{"open"}
	case runtime.GOOS == "windows":
		return []string{"rundll32", "url.dll,FileProtocolHandler"}
	}
	return []string{"xdg-open"}
}
