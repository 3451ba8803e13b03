package workload

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/freeport"
	"github.com/joust-dev/joust/internal/driver/proxy"
	"github.com/joust-dev/joust/internal/logs"
	model "github.com/joust-dev/joust/internal/workload"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

const (
	portBucket     = "workload-ports"
	endpointOrigin = "endpoint"
	// portPatience covers the hand-over of a port from a workload that has just been renamed.
	portPatience = 500 * time.Millisecond
)

// Exposure says whether other machines can reach workloads' ports, and on what terms.
type Exposure struct {
	OffLoopback bool
	// Token, unless empty, is demanded of their HTTP requests. Users find it in TokenFile.
	Token, TokenFile string
}

// announce tells the user who can use a port that has just been opened.
func (e Exposure) announce(log *logs.Span, want wantedPort, port int) {
	switch {
	case !e.OffLoopback:
	case e.Token != "" && want.route.Protocol.IsHTTP():
		log.Infof("Other machines can reach the %s port %d, with the token in %s", want.origin, port, e.TokenFile)
	default:
		log.Warnf("OpenToNetwork: anyone who can reach this machine can use the %s port %d, which asks for no token. "+
			"Drop --host to keep it on loopback.", want.origin, port)
	}
}

// listeners are the ports that one workload has open to the outside.
type listeners struct {
	env      *controller.Env
	exposure Exposure
	workload string
	service  *proxy.Service
	open     map[string]*openPort // by origin
	// released have given up their ports, but may have requests under way.
	released              []*proxy.Listener
	failingSince, retryAt time.Time
}

type wantedPort struct {
	origin, scheme string
	// number is 0 to pick one.
	number int
	route  proxy.Route
}

type openPort struct {
	wantedPort
	listener *proxy.Listener
}

func wantedPorts(spec *joustv1.WorkloadSpec, replicas int) (wanted []wantedPort) {
	if spec.Type == joustv1.WorkloadCron {
		return nil
	}
	ports := spec.Ports()
	var endpoint wantedPort
	if len(ports) > 0 {
		endpoint = wantedPort{endpointOrigin, "http", int(spec.EndpointPort), proxy.Route{Protocol: protocolOf(ports[0])}}
		if endpoint.route.Protocol == proxy.TCP {
			endpoint.scheme = "tcp"
		}
		wanted = append(wanted, endpoint)
	}
	if direct := spec.LoadBalancer.Direct; direct.Enabled {
		for _, port := range direct.Ports {
			raw := wantedPort{
				origin: fmt.Sprintf("direct-%s-%d", strings.ToLower(port.Protocol), port.ExternalPort), scheme: cmp.Or(port.Scheme, "https"),
				number: int(port.ExternalPort), route: proxy.Route{Protocol: proxy.TCP, Port: int(port.ContainerPort)},
			}
			if port.Protocol == "UDP" {
				raw.route.Protocol, raw.scheme = proxy.UDP, cmp.Or(port.Scheme, "udp")
			}
			wanted = append(wanted, raw)
		}
	}
	for index := 0; index < replicas && spec.LoadBalancer.ReplicaDirect && len(ports) > 0; index++ {
		own := endpoint
		own.origin, own.number, own.route.Replica = model.ReplicaAlias(index), 0, model.ReplicaAlias(index)
		wanted = append(wanted, own)
	}
	return wanted
}

// sync opens and closes ports to match a spec, and returns the addresses of those that are open.
func (l *listeners) sync(now time.Time, spec *joustv1.WorkloadSpec, replicas int, log *logs.Span) (addresses []joustv1.WorkloadAddress, problem *model.Problem) {
	wanted, keep := wantedPorts(spec, replicas), map[wantedPort]bool{}
	for _, want := range wanted {
		keep[want] = true
	}
	for origin, port := range l.open {
		if !keep[port.wantedPort] {
			port.listener.Close()
			delete(l.open, origin)
		}
	}
	for _, want := range wanted {
		if l.open[want.origin] == nil {
			listener, err := l.listen(want)
			if err != nil {
				problem = &model.Problem{Reason: joustv1.ReasonPortInUse, Message: fmt.Sprintf(
					"cannot open the %s port: %v. Stop the program that has it, or choose another port", want.origin, err)}
				continue
			}
			l.open[want.origin] = &openPort{want, listener}
			l.exposure.announce(log, want, listener.Port())
		}
		addresses = append(addresses, joustv1.WorkloadAddress{Origin: want.origin, URL: l.url(want.scheme, l.open[want.origin].listener.Port())})
	}
	if problem == nil {
		l.failingSince, l.retryAt = time.Time{}, time.Time{}
		return addresses, nil
	}
	l.failingSince, l.retryAt = earliest(l.failingSince, now), now.Add(time.Second)
	if now.Sub(l.failingSince) < portPatience {
		problem.Reason, l.retryAt = joustv1.ReasonStarting, now.Add(portPatience/10)
	}
	return addresses, problem
}

// listen picks a port, if need be, from the names of project and workload. It
// stores the number only when that one was taken.
func (l *listeners) listen(want wantedPort) (*proxy.Listener, error) {
	want.route.Token = l.exposure.Token
	on := func(port int) (*proxy.Listener, error) {
		return l.service.Listen(net.JoinHostPort(cmp.Or(l.env.Host, "localhost"), strconv.Itoa(port)), want.route)
	}
	if want.number != 0 {
		return on(want.number)
	}
	key := l.workload + "/" + want.origin
	port := freeport.Endpoints.At(int(crc32.ChecksumIEEE([]byte(l.env.Tiltfile + "/" + key))))
	l.env.State.Load(portBucket, key, &port)
	listener, err := on(port)
	for tries := 0; err != nil && tries < 50; tries++ {
		port = freeport.Endpoints.Random()
		if listener, err = on(port); err == nil {
			l.env.State.Save(portBucket, key, port)
		}
	}
	return listener, err
}

func (l *listeners) url(scheme string, port int) string {
	host := l.env.Host
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	return scheme + "://" + net.JoinHostPort(host, strconv.Itoa(port))
}

// release frees the ports, and lets requests under way finish.
func (l *listeners) release() {
	for _, port := range l.open {
		port.listener.Release()
		l.released = append(l.released, port.listener)
	}
	clear(l.open)
	l.failingSince, l.retryAt = time.Time{}, time.Time{}
}

func (l *listeners) close() {
	l.release()
	for _, listener := range l.released {
		listener.Close()
	}
	l.released = nil
}
