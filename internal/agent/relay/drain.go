package relay

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"
)

const (
	// FirstDrainPort starts the relay's DrainPorts ports for AwaitDrain. With no daemon attached
	// it closes their connections at once, so a pod can tell a daemon that is slow from none.
	FirstDrainPort, DrainPorts = 31000, 1700
	// drainPatience is how long a stopping pod goes on trying while it is turned away.
	drainPatience = 10 * time.Second
)

func isDrainPort(port string) bool {
	number, _ := strconv.Atoi(port)
	return number >= FirstDrainPort && number < FirstDrainPort+DrainPorts
}

// AwaitDrain is run by a pod that is about to stop. It returns when the daemon has
// no request under way there, when there is no daemon to ask, or after limit.
//
// The pod sends "NAME MILLISECONDS". The daemon answers with an empty line at once,
// to show that it has heard, and with another when it is done.
func AwaitDrain(address, pod string, limit time.Duration) {
	end, answerBy := time.Now().Add(limit), time.Now().Add(min(limit, drainPatience))
	for ; time.Now().Before(answerBy); time.Sleep(100 * time.Millisecond) {
		conn, err := (&net.Dialer{Deadline: answerBy}).Dial("tcp", address)
		if lookup, ok := errors.AsType[*net.DNSError](err); ok && lookup.IsNotFound {
			return // the workload has been deleted
		} else if err != nil {
			continue
		}
		_ = conn.SetDeadline(end)
		_ = writeLine(conn, fmt.Sprint(pod, " ", time.Until(end).Milliseconds()))
		if _, err = readLine(conn); err == nil {
			_, _ = readLine(conn)
		}
		if _ = conn.Close(); err == nil {
			return
		}
	}
}

// ServeDrain is the daemon's end of AwaitDrain. The pod goes on to stop when drain returns.
func ServeDrain(ctx context.Context, conn net.Conn, drain func(ctx context.Context, pod string)) {
	var pod string
	var milliseconds int64
	_ = conn.SetReadDeadline(time.Now().Add(time.Minute))
	line, _ := readLine(conn)
	if _, err := fmt.Sscan(line, &pod, &milliseconds); err != nil || writeLine(conn, "") != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(milliseconds)*time.Millisecond)
	defer cancel()
	drain(ctx, pod)
	_ = writeLine(conn, "")
}
