package localcluster

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"time"

	"k8s.io/client-go/rest"

	"github.com/joust-dev/joust/internal/clusterplan"
	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/driver/node"
	"github.com/joust-dev/joust/internal/privatefile"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// access is where the API server is reached, on 127.0.0.1.
type access struct {
	Direct int `json:"direct"`
	// Port and Host are the API role's, if there is one.
	Port int    `json:"port,omitempty"`
	Host string `json:"host,omitempty"`
}

func (a access) url() string {
	return "https://" + net.JoinHostPort(cmp.Or(a.Host, "127.0.0.1"), strconv.Itoa(cmp.Or(a.Port, a.Direct)))
}

// writeKubeconfigs rewrites only a file that is out of date: each writing has a new certificate, which makes clients reconnect.
func (c *Cluster) writeKubeconfigs(api clusterplan.Endpoint) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	old, now := c.record.Access, access{Direct: c.site.APIPort()}
	if port := c.portOf(roleKey{api.Balancer, api.Role}); port != 0 {
		now.Port, now.Host = port, api.Host
	}
	write := func(path string, stale bool, port int, host string) error {
		if _, err := os.Stat(path); err == nil && !stale {
			return nil
		}
		text, err := c.site.Kubeconfig(kube.JoustPrefix+c.name, port, host)
		if err != nil {
			return err
		}
		return privatefile.Write(path, text)
	}
	direct := DirectKubeconfigPath(c.stateDir, c.name)
	if err := errors.Join(write(direct, now.Direct != old.Direct, 0, ""), write(KubeconfigPath(c.stateDir, c.name), now != old, now.Port, now.Host)); err != nil {
		return err
	}
	if c.record.Access = now; now != old {
		c.saveOrWarn()
	}
	config, err := kube.LoadConfigFile(direct, "")
	if err != nil {
		return err
	}
	return c.client.Configure(config)
}

func (p place) removeKubeconfigs() error {
	for _, path := range []string{KubeconfigPath(p.stateDir, p.name), DirectKubeconfigPath(p.stateDir, p.name)} {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// apiCheck returns a function that asks the API server behind a connection whether it is ready.
// Its certificate must be good for host, if one is given.
func apiCheck(site *node.Site, host string) (func(context.Context, net.Conn) error, error) {
	config, err := site.RESTConfig()
	if err != nil {
		return nil, err
	}
	trust, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, err
	}
	trust.ServerName = cmp.Or(host, "127.0.0.1")
	return func(ctx context.Context, conn net.Conn) error {
		defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
		secure := tls.Client(conn, trust)
		if _, err := fmt.Fprint(secure, "GET /readyz HTTP/1.0\r\n\r\n"); err != nil {
			return err
		}
		reply, err := http.ReadResponse(bufio.NewReader(secure), nil)
		if err != nil {
			return err
		}
		_ = reply.Body.Close()
		if reply.StatusCode != http.StatusOK {
			return fmt.Errorf("it answers %s", reply.Status)
		}
		return nil
	}, nil
}

// awaitAPIAt waits until the API server behind dial is ready, or one of the nodes cannot run.
func (w *work) awaitAPIAt(ctx context.Context, nodes []clusterplan.Node, host string, dial func(context.Context) (net.Conn, error)) error {
	check, err := apiCheck(w.site, host)
	if err != nil {
		return err
	}
	return w.await(ctx, nodes, func(ctx context.Context) error {
		conn, err := dial(ctx)
		if err == nil {
			defer conn.Close()
			err = check(ctx, conn)
		}
		if err != nil {
			return fmt.Errorf("the API server is not ready: %w", err)
		}
		return nil
	})
}

func loopback(port int) func(context.Context) (net.Conn, error) {
	return func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", "127.0.0.1:"+strconv.Itoa(port))
	}
}

func (w *work) awaitAPI(ctx context.Context) error {
	defer w.client.Wake()
	return w.awaitAPIAt(ctx, w.starting(), "", loopback(w.site.APIPort()))
}

// awaitAPIOn waits for the API server of each of these control nodes.
func (w *work) awaitAPIOn(ctx context.Context, controls []clusterplan.Node, host string) error {
	return each(ctx, controls, func(ctx context.Context, n clusterplan.Node) error {
		return w.awaitAPIAt(ctx, []clusterplan.Node{n}, host, func(ctx context.Context) (net.Conn, error) {
			return w.site.Dial(ctx, "tcp", netip.AddrPortFrom(w.site.Address(n.Slot), joustv1.APIServerPort))
		})
	})
}

// renewCertificates restarts nothing. Until the kubeconfig has been rewritten, its old name must work too.
func (w *work) renewCertificates(ctx context.Context) error {
	state := w.state()
	if w.task.API.Host == "" {
		return nil
	}
	controls := slices.DeleteFunc(state.Nodes, func(n clusterplan.Node) bool { return !n.Control || n.Phase != joustv1.NodeJoined })
	err := each(ctx, controls, func(ctx context.Context, n clusterplan.Node) error {
		described := w.machineNode(&n, w.task.API)
		if state.API.Host != "" {
			described.APINames = append(described.APINames, state.API.Host)
		}
		return w.site.RenewAPICertificate(ctx, described)
	})
	if err != nil {
		return err
	}
	return w.awaitAPIOn(ctx, controls, w.task.API.Host)
}

func (w *work) checkEndpoint(ctx context.Context) error {
	w.mu.Lock()
	at := w.record.Access
	w.mu.Unlock()
	return w.awaitAPIAt(ctx, nil, at.Host, loopback(cmp.Or(at.Port, at.Direct)))
}
