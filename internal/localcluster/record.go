package localcluster

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/clusterplan"
	"github.com/joust-dev/joust/internal/driver/node"
	"github.com/joust-dev/joust/internal/privatefile"
	"github.com/joust-dev/joust/internal/usererr"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// recordFormat is the format version of cluster.json.
const recordFormat = 1

var (
	// ErrInUse means that a daemon, or a deletion, holds the cluster.
	ErrInUse = errors.New("the cluster is in use by another joust")
	// ErrNotFound means that no cluster of that name was ever made, or that it has been deleted.
	ErrNotFound = errors.New("there is no such cluster")

	errNewer = errors.New("it was written by a newer joust")
)

// record is all that is remembered of a cluster, beside what its driver keeps.
type record struct {
	Format   int               `json:"format"`
	Tiltfile string            `json:"tiltfile"`
	State    clusterplan.State `json:"state"`
	InFlight *flight           `json:"inFlight,omitempty"`
	// Tasks counts those that have begun.
	Tasks    int                    `json:"tasks"`
	Previous []joustv1.FinishedTask `json:"previous,omitempty"`
	// Applied is the checksum of the last description that was reached.
	Applied string `json:"applied,omitempty"`
	// Ports are those that roles were given in place of their own, by BALANCER/ROLE.
	Ports map[string]int `json:"ports,omitempty"`
	// Access is what the kubeconfigs say.
	Access access `json:"access,omitzero"`
}

// flight is the task under way.
type flight struct {
	Task      clusterplan.Task `json:"task"`
	Stage     int              `json:"stage"`
	StartedAt metav1.MicroTime `json:"startedAt"`
	// Failure is set while the task is being undone.
	Failure string `json:"failure,omitempty"`
	// OnHold describes the task that this one has interrupted.
	OnHold string `json:"onHold,omitempty"`
}

// place says where a cluster's files are.
type place struct{ stateDir, name string }

func clustersIn(stateDir string) string { return filepath.Join(stateDir, "clusters") }

func (p place) dir() string        { return filepath.Join(clustersIn(p.stateDir), p.name) }
func (p place) recordPath() string { return filepath.Join(p.dir(), "cluster.json") }

// KubeconfigPath is that of a cluster's kubeconfig, which dials its API role if it has one.
func KubeconfigPath(stateDir, name string) string {
	return filepath.Join(place{stateDir, name}.dir(), "kubeconfig")
}

// DirectKubeconfigPath is that of a kubeconfig which works without the daemon.
func DirectKubeconfigPath(stateDir, name string) string {
	return filepath.Join(place{stateDir, name}.dir(), "direct.kubeconfig")
}

// read returns a record with no format if there is no cluster.
func (p place) read() (r record, err error) {
	data, err := os.ReadFile(p.recordPath())
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &r)
	}
	next := "Mend the file, or start over with `joust cluster delete " + p.name + "`."
	switch {
	case r.Format > recordFormat:
		err, next = errNewer, "Use that joust."
	case err == nil && r.Format == 0:
		err = errors.New("it has no format version")
	}
	if err != nil {
		return record{}, &usererr.Error{What: "cannot read " + p.recordPath(), Cause: err, Next: next}
	}
	return r, nil
}

func (p place) write(r *record) error {
	r.Format = recordFormat
	data, err := json.MarshalIndent(r, "", " ")
	if err != nil {
		return err
	}
	return privatefile.Write(p.recordPath(), data)
}

// hold keeps others from changing the cluster, until release or the end of the process.
func (p place) hold() (release func(), err error) {
	if err := os.MkdirAll(clustersIn(p.stateDir), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(p.dir() + ".lock")
	if held, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !held {
		return nil, ErrInUse
	}
	return func() { _ = lock.Unlock() }, nil
}

// machineCluster names the cluster to its driver. The hash keeps projects apart.
func (p place) machineCluster(basis clusterplan.Basis, image string) node.Cluster {
	sum := sha256.Sum256([]byte(p.stateDir))
	network, _ := netip.ParsePrefix(basis.Network)
	self, _ := os.Executable()
	return node.Cluster{
		Name: fmt.Sprintf("%s-%x", p.name, sum[:4]), Dir: p.dir(),
		Driver: basis.Driver, Network: network, Image: image, Env: os.Environ(), Joust: self,
	}
}

// site opens the place of the cluster that s describes, or returns nil if none has been begun.
func (p place) site(s *clusterplan.State) (*node.Site, error) {
	if s.Driver == "" {
		return nil, nil
	}
	var image string
	for _, n := range s.Nodes {
		if n.Control {
			image = n.Size.Image
		}
	}
	return node.Open(p.machineCluster(s.Basis, image))
}
