package workload

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	model "github.com/joust-dev/joust/internal/workload"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

const (
	scrapeTimeout = 10 * time.Second
	maxScrape     = 32 << 20
)

// scrapes is where a workload's metrics are. It is immutable.
type scrapes struct {
	endpoints []*joustv1.MetricsEndpoint
	replicas  []replicaReport
}

func newScrapes(spec *joustv1.WorkloadSpec, replicas []replicaReport) *scrapes {
	s := &scrapes{replicas: replicas}
	for i := range spec.Containers {
		if endpoint := spec.Containers[i].Metrics; endpoint != nil {
			s.endpoints = append(s.endpoints, endpoint)
		}
	}
	return s
}

// ServeMetrics answers with the metrics of each ready replica of the workload in the path value "name".
func (c *Controller) ServeMetrics(w http.ResponseWriter, r *http.Request) {
	var s *scrapes
	c.mu.Lock()
	if in := c.instances[r.PathValue("name")]; in != nil {
		s = in.scrapes.Load()
	}
	c.mu.Unlock()
	if s == nil || len(s.endpoints) == 0 {
		http.Error(w, "no running workload of that name has a container with metrics", http.StatusNotFound)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), scrapeTimeout)
	defer cancel()
	var merged model.Metrics
	for _, replica := range s.replicas {
		for _, endpoint := range s.endpoints {
			if !replica.Ready {
				continue
			}
			page, err := scrape(ctx, replica, endpoint)
			if err != nil {
				http.Error(w, fmt.Sprintf("cannot read the metrics of replica %s: %v", replica.Name, err), http.StatusBadGateway)
				return
			}
			merged.Add(page, replica.Name, patterns(endpoint.DropMetrics))
		}
	}
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, _ = io.WriteString(w, merged.String())
}

func scrape(ctx context.Context, replica replicaReport, endpoint *joustv1.MetricsEndpoint) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost/"+strings.TrimPrefix(endpoint.Path, "/"), nil)
	if err != nil {
		return "", err
	}
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return replica.target.Dial(ctx, network, int(endpoint.Port))
	}}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return "", err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s answered %s", endpoint.Path, resp.Status)
	}
	var page bytes.Buffer
	if n, err := page.ReadFrom(io.LimitReader(resp.Body, maxScrape+1)); err != nil {
		return "", err
	} else if n > maxScrape {
		return "", fmt.Errorf("the page is over %d MiB", maxScrape>>20)
	}
	return page.String(), nil
}
