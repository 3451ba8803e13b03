package workload

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/joust-dev/joust/internal/agent/nodefiles"
	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/panics"
	model "github.com/joust-dev/joust/internal/workload"
)

// nodeStartLimit bounds the wait for the helper's pods.
const nodeStartLimit = 2 * time.Minute

// nodeFolders reaches the folder that joust keeps for a namespace on each node.
type nodeFolders struct {
	client                  *kube.Client
	namespace, relay, image string
	// copied is what the nodes are known to have.
	copied map[string]string
}

func (n nodeFolders) dir() string { return "/var/lib/joust/" + n.namespace }

func (n nodeFolders) recordRef() kube.Ref {
	return kube.Ref{APIVersion: "v1", Kind: "ConfigMap", Name: n.relay + "-volumes"}
}

// record leaves word for `down --delete-volumes`, which has no image of its own.
func (n nodeFolders) record(ctx context.Context) error {
	return applyDirectly(ctx, n.client, model.NodeRecordObject(n.recordRef().Name, n.image))
}

// copiesOf is the folder for the copies of one path on this machine.
func (n nodeFolders) copiesOf(source string) string {
	sum := sha256.Sum256([]byte(source))
	return fmt.Sprintf("%s/copies/%x", n.dir(), sum[:8])
}

// copyIn puts the paths that exist here on every node, and returns where. Others are taken to be the nodes' own.
func (n nodeFolders) copyIn(ctx context.Context, sources []string) (map[string]string, error) {
	copies := map[string]string{}
	for _, source := range sources {
		sum := sha256.New()
		err := nodefiles.Walk(source, func(name, _ string, info fs.FileInfo) error {
			_, err := fmt.Fprintln(sum, name, info.Size(), info.Mode(), info.ModTime().UnixNano())
			return err
		})
		if err == nil {
			copies[source] = fmt.Sprintf("%s/%x/%s", n.copiesOf(source), sum.Sum(nil)[:8], filepath.Base(source))
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	if len(copies) == 0 || maps.Equal(copies, n.copied) {
		return copies, nil
	}
	return copies, n.onEach(ctx, func(run volumeAction) error {
		for source, target := range copies {
			if run("has", target, nil) == nil {
				continue
			}
			reader, writer := io.Pipe()
			go func() { writer.CloseWithError(panics.Catch(func() error { return nodefiles.Pack(writer, source) })) }()
			err := run("unpack", path.Dir(target), reader)
			if _ = reader.Close(); err != nil {
				return fmt.Errorf("copy %s to a node: %w", source, err)
			}
		}
		return nil
	})
}

// volumeAction has the agent on one node do something to a path.
type volumeAction func(action, path string, input io.Reader) error

// onEach runs a helper pod on each node for as long as work takes.
func (n nodeFolders) onEach(ctx context.Context, work func(volumeAction) error) error {
	helper := model.NodeHelperObject(model.UniqueName(n.relay), n.image, n.dir())
	if err := applyDirectly(ctx, n.client, helper); err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
		defer cancel()
		_, _ = n.client.Delete(ctx, []kube.Ref{kube.RefOf(helper)})
	}()
	pods, err := n.awaitPods(ctx, kube.RefOf(helper))
	if err != nil {
		return err
	}
	for _, pod := range pods {
		err := work(func(action, path string, input io.Reader) error {
			var complaint strings.Builder
			code, err := n.client.Exec(ctx, kube.Exec{
				Namespace: n.namespace, Pod: pod.Name, Container: model.HelperContainer,
				Args: []string{agentPath, "volume", action, path}, Stdin: input, Stderr: &complaint,
			})
			if err == nil && code != 0 {
				err = errors.New(strings.TrimSpace(complaint.String()))
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (n nodeFolders) awaitPods(ctx context.Context, helper kube.Ref) ([]kube.Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, nodeStartLimit)
	defer cancel()
	changed := make(chan struct{}, 1)
	watch := n.client.WatchPods(n.namespace, kube.PodQuery{Selectors: []labels.Selector{labels.SelectorFromSet(labels.Set{model.LabelHelper: helper.Name})}}, changed)
	defer watch.Close()
	why := "none was made; does the namespace allow hostPath volumes?"
	for backoff := n.client.NewBackoff(time.Second); backoff.Wait(ctx, changed); {
		pods := watch.Get().Items
		if i := slices.IndexFunc(pods, func(pod kube.Pod) bool { return !isReady(pod) }); i >= 0 {
			_, why = podState(pods[i])
			continue
		}
		if set, err := n.client.Get(ctx, helper); err == nil && set != nil {
			if wanted, _, _ := unstructured.NestedInt64(set.Object, "status", "desiredNumberScheduled"); wanted > 0 && int64(len(pods)) >= wanted {
				return pods, nil
			}
		}
	}
	return nil, fmt.Errorf("the pods that reach the nodes' folders did not start within %v: %s", nodeStartLimit, why)
}
