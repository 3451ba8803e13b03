package daemon

import (
	"errors"
	"net"
	"strconv"

	"github.com/joust-dev/joust/internal/usererr"
)

// listen opens the web port. Port 0 takes any free one.
func listen(host string, port int) (net.Listener, error) {
	address := net.JoinHostPort(host, strconv.Itoa(port))
	bind := address
	if host == "localhost" { // saves a lookup, and does not depend on the hosts file
		bind = net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
	}
	ln, err := net.Listen("tcp", bind)
	switch {
	case errors.Is(err, errPortTaken):
		return nil, &usererr.Error{What: "cannot serve the web UI on " + address, Cause: errPortTaken,
			Next: "Stop the program that uses that port, or pass another with --port."}
	case err != nil:
		return nil, &usererr.Error{What: "cannot serve the web UI on " + address, Cause: err, Next: "Check --host and --port."}
	}
	return ln, nil
}
