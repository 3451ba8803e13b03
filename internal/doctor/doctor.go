// Package doctor checks that this machine has what a project needs, and says how to mend each lack.
// It reads the project's files without running them, so it changes nothing and one lack hides no other.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/joust-dev/joust/internal/driver/compose"
	"github.com/joust-dev/joust/internal/driver/docker"
	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/driver/node"
	"github.com/joust-dev/joust/internal/driver/process"
	"github.com/joust-dev/joust/internal/usererr"
)

// patience bounds the wait for an engine that does not answer.
const patience = 10 * time.Second

// Section is a part of the report. Each line reads "Key: value".
type Section struct {
	Title string
	Lines []string
}

func (s *Section) add(key string, value any) {
	s.Lines = append(s.Lines, fmt.Sprintf("%s: %v", key, value))
}

// Examine reports on Docker, Kubernetes and the project of a Tiltfile, whose path may be empty.
// An engine that the project does not call for is not contacted.
func Examine(ctx context.Context, tiltfile, kubeContext, namespace string) []Section {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	n := &needs{}
	if tiltfile != "" {
		n = readNeeds(tiltfile)
	}
	engine, cluster := Section{Title: "Docker"}, Section{Title: "Kubernetes"}
	var engineErr, clusterErr error
	var checks sync.WaitGroup
	check := func(s *Section, need string, err *error, examine func() error) {
		if tiltfile != "" && n.places[need] == "" {
			s.add("Skipped", "nothing in the Tiltfile's own text calls for it")
			return
		}
		checks.Go(func() {
			if *err = examine(); *err != nil {
				s.add("Error", *err)
			}
		})
	}
	check(&engine, needDocker, &engineErr, func() error { return examineDocker(ctx, &engine) })
	check(&cluster, needCluster, &clusterErr, func() error {
		return examineCluster(ctx, &cluster, kubeContext, namespace, n.allowsContexts || tiltfile == "")
	})
	examined := map[string]error{}
	for name, local := range n.clusters {
		examined[name] = examineNodes(ctx, local, slices.Sorted(maps.Keys(n.nodeImages)))
	}
	checks.Wait()
	examined[needDocker], examined[needCluster] = engineErr, clusterErr

	project := Section{Title: "Project"}
	project.add("File", cmp.Or(tiltfile, "none in this folder. `joust init` writes one."))
	if tiltfile != "" {
		examineProject(&project, n, examined)
	}
	return []Section{engine, cluster, project}
}

func examineDocker(ctx context.Context, s *Section) error {
	engine, err := docker.New(os.LookupEnv).Engine(ctx)
	if err != nil {
		return err
	}
	s.add("Host", engine.Host)
	s.add("Server Version", engine.Version)
	s.add("API Version", engine.APIVersion)
	s.add("BuildKit", engine.BuildKit)
	return nil
}

func examineCluster(ctx context.Context, s *Section, kubeContext, namespace string, allowed bool) error {
	config, err := kube.LoadConfig(kubeContext, namespace)
	if err != nil {
		return err
	}
	s.add("Env", config.Product)
	if config.Context != "" {
		s.add("Context", config.Context)
		s.add("Cluster Name", config.Cluster)
		s.add("Namespace", config.Namespace)
	}
	client, err := kube.NewClient(config)
	if err != nil {
		return err
	}
	info, err := client.Inspect(ctx)
	if err != nil {
		return err
	}
	s.add("Container Runtime", info.Runtime)
	s.add("Version", info.Version)
	if info.Registry != nil {
		s.add("Cluster Local Registry", info.Registry.Host)
	}
	if !allowed && !config.Safe() {
		return &usererr.Error{
			What: fmt.Sprintf("the context %q is not known to be a local cluster", config.Context),
			Next: fmt.Sprintf("Switch to one that is, or add allow_k8s_contexts(%q) to the Tiltfile.", config.Context),
		}
	}
	return nil
}

func examineNodes(ctx context.Context, local localCluster, images []string) error {
	cluster := node.Cluster{Driver: local.driver, Env: os.Environ()}
	if local.driver != node.DriverDocker && local.driver != node.DriverNamespace {
		cluster.Driver = node.AutoDriver(ctx, cluster.Env, len(images) > 0)
	}
	if cluster.Driver != node.DriverDocker || len(images) == 0 {
		images = []string{""}
	}
	for _, cluster.Image = range images {
		if _, err := node.Check(ctx, cluster, local.version); err != nil {
			return err
		}
	}
	return nil
}

func examineProject(s *Section, n *needs, examined map[string]error) {
	for _, err := range n.unreadable {
		s.add("Unreadable", err)
	}
	lacks := len(n.unreadable)
	for _, name := range n.names {
		err, known := examined[name]
		if !known {
			err = findProgram(name)
		}
		verdict := "ok"
		if err != nil {
			verdict, lacks = "LACKING: "+err.Error(), lacks+1
		}
		s.add(fmt.Sprintf("%s (%s)", name, n.places[name]), verdict)
	}
	if lacks == 0 {
		s.add("Result", "nothing is lacking")
	} else {
		s.add("Result", fmt.Sprintf("%d to mend", lacks))
	}
}

// installPages say where the programs that builtins and common extensions run come from.
var installPages = map[string]string{
	"helm":         "https://helm.sh/docs/intro/install/",
	"kubectl":      "https://kubernetes.io/docs/tasks/tools/",
	"kustomize":    "https://kubectl.docs.kubernetes.io/installation/kustomize/",
	"go":           "https://go.dev/dl/",
	"node":         "https://nodejs.org/en/download",
	"npm":          "https://nodejs.org/en/download",
	"docker":       "https://docs.docker.com/get-started/get-docker/",
	"llama-server": "https://github.com/ggml-org/llama.cpp, or the model runs in Kubernetes",
	"ollama":       "https://ollama.com/download, or the model runs in Kubernetes",
	"git":          "https://git-scm.com/downloads",
}

func findProgram(need string) error {
	if need == needCompose {
		runner := process.NewRunner(process.Options{})
		defer runner.Close()
		_, err := compose.New(runner).Program()
		return err
	}
	choices := strings.Split(need, " or ")
	for _, program := range choices {
		if _, err := exec.LookPath(program); err == nil {
			return nil
		}
	}
	next := "Install it, or add its folder to PATH."
	if page := installPages[choices[0]]; page != "" {
		next = "Install it from " + page
	}
	return errors.New("not on the PATH. " + next)
}
