package workload

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

const secretScheme = "cpln://secret/"

// World finds the objects that a workload refers to. Each function returns nil if there is none.
type World struct {
	Secret   func(name string) *joustv1.Secret
	Workload func(name string) *joustv1.Workload
}

// Problem is why a workload cannot run.
type Problem struct{ Reason, Message string }

func (p *Problem) Error() string { return p.Message }

// Template is everything that shapes a replica, with secrets and internal names looked up.
type Template struct {
	Name string
	Spec *joustv1.WorkloadSpec
	// Digest changes when running replicas would differ from new ones.
	Digest string
	// Version counts the changes of Digest and the restarts. The caller sets it.
	Version int64

	// env and files are by container.
	env   [][]variable
	files []map[int]secretFiles
	links map[string]Link // by the text that names them
}

type variable struct {
	Name, Value string
	Secret      bool
}

// secretFiles is the content of a secret volume: a folder, or the one file under the name "".
type secretFiles map[string]string

// Revision tells the replicas of this template from all others.
func (t *Template) Revision() string { return strconv.FormatInt(t.Version, 10) + "-" + t.Digest }

// NewTemplate resolves a defaulted workload, whose images are already the ones to run.
func NewTemplate(w *joustv1.Workload, world World) (*Template, *Problem) {
	t := &Template{Name: w.Name, Spec: &w.Spec, links: map[string]Link{}}
	for i := range w.Spec.Containers {
		c := &w.Spec.Containers[i]
		if w.Spec.ResolvedBackend() == joustv1.BackendProcess && len(localCommand(c)) == 0 {
			return nil, &Problem{joustv1.ReasonNeedsCommand, fmt.Sprintf(
				"container %s has no command to run as a process. Give it one, as in workload(%q, cmd=...), or an image to run in Kubernetes", c.Name, w.Name)}
		}
		env, problem := resolveEnv(&w.Spec, c, world)
		if problem != nil {
			return nil, problem
		}
		files, problem := resolveFiles(c, world)
		if problem != nil {
			return nil, problem
		}
		t.env, t.files = append(t.env, env), append(t.files, files)

		texts := slices.Concat(c.Args, c.Local.Command)
		for _, v := range env {
			texts = append(texts, v.Value)
		}
		for _, volume := range files {
			texts = slices.AppendSeq(texts, maps.Values(volume))
		}
		for _, text := range texts {
			findLinks(text, w.Spec.GVC, world, t.links)
		}
	}
	t.Digest = t.digest()
	return t, nil
}

func (t *Template) digest() string {
	s := t.Spec
	shape := joustv1.WorkloadSpec{
		Type: s.Type, GVC: s.GVC, Containers: s.Containers, SecurityOptions: s.SecurityOptions, Extras: s.Extras,
		Backend: s.ResolvedBackend(), Location: s.Location, PodTemplate: s.PodTemplate,
	}
	shape.RolloutOptions.TerminationGracePeriodSeconds = s.RolloutOptions.TerminationGracePeriodSeconds
	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode([]any{shape, t.env, t.files, t.links, t.Ports()})
	return hex.EncodeToString(sum.Sum(nil)[:5])
}

// Ports lists every port that a replica listens on, the endpoint's first.
func (t *Template) Ports() (ports []int32) {
	add := func(port int32) {
		if port != 0 && !slices.Contains(ports, port) {
			ports = append(ports, port)
		}
	}
	for _, port := range t.Spec.Ports() {
		add(port.Number)
	}
	for i, c := range t.Spec.Containers {
		for _, p := range []*joustv1.WorkloadProbe{c.StartupProbe, c.ReadinessProbe, c.LivenessProbe} {
			add(t.ProbePort(i, p))
		}
		if c.Metrics != nil {
			add(c.Metrics.Port)
		}
	}
	for _, direct := range t.Spec.LoadBalancer.Direct.Ports {
		add(direct.ContainerPort)
	}
	return ports
}

// ProbePort is the port that a container's probe checks, or 0.
func (t *Template) ProbePort(container int, p *joustv1.WorkloadProbe) int32 {
	var port int32
	switch {
	case p == nil || p.Exec != nil:
		return 0
	case p.HTTPGet != nil:
		port = p.HTTPGet.Port
	default:
		port = cmp.Or(p.TCPSocket, p.GRPC).Port
	}
	if ports := slices.Concat(t.Spec.Containers[container].AllPorts(), t.Spec.Ports()); port == 0 && len(ports) > 0 {
		return ports[0].Number
	}
	return port
}

// ownEnv returns the variables that joust sets on both back ends. actual maps a declared port to the one to use.
func (t *Template) ownEnv(container int, actual func(int32) int) []variable {
	env := []variable{
		{Name: "CPLN_WORKLOAD", Value: t.Name}, {Name: "CPLN_GVC", Value: t.Spec.GVC},
		{Name: "CPLN_LOCATION", Value: cmp.Or(t.Spec.Location, "local")},
		{Name: "CPLN_WORKLOAD_VERSION", Value: strconv.FormatInt(t.Version, 10)},
	}
	for _, port := range t.Ports() {
		env = append(env, variable{Name: fmt.Sprintf("PORT_%d", port), Value: strconv.Itoa(actual(port))})
	}
	if ports := t.Spec.Containers[container].AllPorts(); len(ports) > 0 {
		env = append(env, variable{Name: "PORT", Value: strconv.Itoa(actual(ports[0].Number))})
	}
	return env
}

func localCommand(c *joustv1.WorkloadContainer) []string {
	if len(c.Local.Command) > 0 || c.Command == "" {
		return c.Local.Command
	}
	return append([]string{c.Command}, c.Args...)
}

func resolveEnv(spec *joustv1.WorkloadSpec, c *joustv1.WorkloadContainer, world World) (env []variable, problem *Problem) {
	given := c.Env
	if c.InheritEnv {
		given = slices.Concat(spec.GVCEnv, given)
	}
	for _, v := range given {
		resolved := variable{Name: v.Name, Value: v.Value}
		if ref, ok := strings.CutPrefix(v.Value, secretScheme); ok {
			secret, key, problem := findSecret(ref, world)
			if problem != nil {
				return nil, problem
			}
			if key == "" && secret.Spec.Type != joustv1.SecretOpaque {
				return nil, &Problem{joustv1.ReasonSecretMissing, fmt.Sprintf("variable %s must name a key of secret %s: %s", v.Name, secret.Name, keysOf(secret))}
			}
			resolved.Value, resolved.Secret = string(secret.Spec.Data[cmp.Or(key, joustv1.SecretPayload)]), true
		}
		env = append(slices.DeleteFunc(env, func(earlier variable) bool { return earlier.Name == v.Name }), resolved)
	}
	return env, nil
}

func resolveFiles(c *joustv1.WorkloadContainer, world World) (map[int]secretFiles, *Problem) {
	volumes := map[int]secretFiles{}
	for i, volume := range c.Volumes {
		kind, ref := volume.Source()
		if kind != joustv1.VolumeSecret {
			continue
		}
		secret, key, problem := findSecret(ref, world)
		if problem != nil {
			return nil, problem
		}
		// An opaque secret mounted right under the root is a folder that holds "payload".
		if secret.Spec.Type == joustv1.SecretOpaque && key == "" && path.Dir(path.Clean(volume.Path)) != "/" {
			key = joustv1.SecretPayload
		}
		volumes[i] = secretFiles{}
		for name, value := range secret.Spec.Data {
			switch key {
			case "":
				volumes[i][name] = string(value)
			case name:
				volumes[i][""] = string(value)
			}
		}
	}
	return volumes, nil
}

// findSecret looks up NAME or NAME.KEY.
func findSecret(ref string, world World) (_ *joustv1.Secret, key string, _ *Problem) {
	name, key, _ := strings.Cut(ref, ".")
	secret := world.Secret(name)
	if secret == nil {
		return nil, "", &Problem{joustv1.ReasonSecretMissing, fmt.Sprintf("there is no secret named %s. Load one with workload_yaml(), or apply a Secret", name)}
	}
	if _, ok := secret.Spec.Data[key]; key != "" && !ok {
		return nil, "", &Problem{joustv1.ReasonSecretMissing, fmt.Sprintf("secret %s has no key %s, only %s", name, key, keysOf(secret))}
	}
	return secret, key, nil
}

func keysOf(secret *joustv1.Secret) string {
	return strings.Join(slices.Sorted(maps.Keys(secret.Spec.Data)), ", ")
}
