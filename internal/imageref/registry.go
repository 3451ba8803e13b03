package imageref

import (
	"fmt"
	"path"
	"strings"
)

// Registry is where built images go. The zero value keeps names as they are.
type Registry struct {
	Host            string // as seen from this machine; may end in a path
	HostFromCluster string // as seen by the container runtime, if that differs
	SingleName      string // one repository for all images, told apart by tag
}

// Target is the pair of names that a build gets.
type Target struct {
	local, cluster Ref
	tagPrefix      string
}

// Local is the reference to tag and push.
func (t Target) Local(tag string) Ref { return t.local.WithTag(t.tagPrefix + tag) }

// Cluster is the reference to write into pods.
func (t Target) Cluster(tag string) Ref { return t.cluster.WithTag(t.tagPrefix + tag) }

// Validate reports whether the registry's hosts and name can be part of a reference.
func (r Registry) Validate() error {
	if r.Host == "" {
		return nil
	}
	_, err := r.Target(Ref{Name: "docker.io/library/image"})
	return err
}

// Target names the builds of ref in this registry.
func (r Registry) Target(ref Ref) (Target, error) {
	if r.Host == "" {
		return Target{local: ref, cluster: ref}, nil
	}
	var t Target
	host := strings.TrimSuffix(r.Host, "/")
	repository, alreadyThere := strings.CutPrefix(ref.FamiliarName(), host+"/")
	if !alreadyThere {
		repository, alreadyThere = strings.CutPrefix(ref.Name, host+"/")
	}
	switch {
	case r.SingleName != "":
		repository, t.tagPrefix = r.SingleName, path.Base(ref.Name)+"-"
	case !alreadyThere:
		repository = flatten(ref)
	}
	var err error
	if t.local, err = under(host, repository); err != nil {
		return Target{}, err
	}
	t.cluster = t.local
	if r.HostFromCluster != "" {
		t.cluster, err = under(strings.TrimSuffix(r.HostFromCluster, "/"), repository)
	}
	return t, err
}

func under(host, repository string) (Ref, error) {
	ref, err := Parse(host + "/" + repository)
	if err != nil {
		return Ref{}, fmt.Errorf("registry %q: %w", host, err)
	}
	return ref, nil
}

// IsBuildOf reports whether built is a name that some Target of ref gives to a
// build, whatever the registry was.
func IsBuildOf(built, ref Ref) bool {
	const idDigits = 16
	prefix, id, tagged := strings.Cut(built.Tag, TagPrefix)
	if !tagged || len(id) != idDigits || strings.Trim(id, "0123456789abcdef") != "" {
		return false
	}
	if prefix != "" {
		return prefix == path.Base(ref.Name)+"-"
	}
	return built.Name == ref.Name || built.Host() != "docker.io" && path.Base(built.Name) == flatten(ref)
}

func flatten(ref Ref) string {
	return strings.NewReplacer("/", "_", ":", "_", "@", "_").Replace(ref.FamiliarName())
}
