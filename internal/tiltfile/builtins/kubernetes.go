package builtins

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"go.starlark.net/starlark"

	"github.com/joust-dev/joust/internal/manifest"
	"github.com/joust-dev/joust/internal/tiltfile/lang"
	"github.com/joust-dev/joust/internal/tiltfile/plan"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func kubernetesBuiltins() []*Builtin {
	return append([]*Builtin{
		lang.Func("k8s_yaml", "Adds Kubernetes objects. Each workload becomes a resource, with the Services that select its pods; "+
			"the rest form `uncategorized`.", (*evaluation).k8sYAML),
		lang.Func("k8s_resource", "Configures or renames a Kubernetes resource, or makes one out of `objects`. "+
			"Calls take effect in order after the whole Tiltfile has run, and their lists add up.", (*evaluation).k8sResource),
		lang.Returning("port_forward", "port_forward", "Describes a forward for `k8s_resource`.", (*evaluation).portForward),
		lang.Func("k8s_custom_deploy", "Declares a resource that a script deploys.", (*evaluation).customDeploy),
		lang.Func("k8s_kind", "Makes workloads of the objects of a kind, and says where they name images.", (*evaluation).k8sKind),
		lang.Func("k8s_image_json_path", "Says where else some objects name images. It needs a kind, name or namespace.", (*evaluation).imageJSONPath),
		lang.Func("workload_to_resource_function", "Chooses the names of workloads' resources.", (*evaluation).nameWorkloads),
		lang.Returning("tuple[blob, blob]", "filter_yaml", "Splits objects into those that match and the rest.", (*evaluation).filterYAML),
		lang.Returning("blob", "helm", "Renders a chart with `helm template`, without its tests, and watches the chart and its values.", (*evaluation).helm),
		lang.Returning("blob", "kustomize", "Renders a folder with `kustomize build`, or else `kubectl kustomize`, and watches the files that it names.", (*evaluation).kustomize),
	}, contextBuiltins()...)
}

func (e *evaluation) parseObjects(sources ...lang.Source) ([]*manifest.Object, error) {
	var all []*manifest.Object
	for _, s := range sources {
		text, name, err := e.readSource(s)
		if err != nil {
			return nil, err
		}
		objects, err := manifest.Parse(name, text)
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	return all, nil
}

type k8sYAMLArgs struct {
	YAML            lang.Many[lang.Source] `arg:"yaml,required" doc:"Files or blobs of YAML or JSON. A string is always a path."`
	AllowDuplicates bool                   `arg:"allow_duplicates" default:"False" doc:"Accepts an object that was added before."`
	Cluster         string                 `arg:"cluster,joust" doc:"A cluster(), or else a kubeconfig context, to deploy to in place of the default. Resources whose names clash across clusters are named NAME@CLUSTER."`
}

type objectID struct{ cluster, apiVersion, kind, namespace, name string }

func (e *evaluation) k8sYAML(a *k8sYAMLArgs) error {
	objects, err := e.parseObjects(a.YAML...)
	if err != nil {
		return err
	}
	// A file may be commented out, but an empty blob is usually a command that failed quietly.
	if len(objects) == 0 && !slices.ContainsFunc(a.YAML, func(s lang.Source) bool { return s.Path != "" }) {
		return errors.New("Empty YAML passed to k8s_yaml")
	}
	e.secrets = append(e.secrets, manifest.SecretValues(objects)...)
	if !e.mayKeepSecrets {
		e.reportSecrets()
	}
	e.noteTarget(a.Cluster)
	for _, o := range objects {
		id := objectID{cmp.Or(a.Cluster, e.defaultCluster), o.GetAPIVersion(), o.GetKind(), o.GetNamespace(), o.GetName()}
		if first := e.yamlSeen[id]; first != nil && !a.AllowDuplicates && id.name != "" {
			return fmt.Errorf("Duplicate YAML: %s is at %s and again at %s. Remove one, or pass allow_duplicates=True",
				o, first.Place(), o.Place())
		}
		e.yamlSeen[id] = o
		if a.Cluster != "" {
			e.plan.Kubernetes.ObjectTargets[o] = a.Cluster
		}
	}
	e.plan.Kubernetes.Objects = append(e.plan.Kubernetes.Objects, objects...)
	return nil
}

// noteTarget records a cluster=, which is checked once every allow_k8s_contexts has been called.
func (e *evaluation) noteTarget(name string) {
	if k := &e.plan.Kubernetes; name != "" {
		k.Targets = append(k.Targets, plan.Target{Name: name, Place: e.in.Place()})
		if k.ObjectTargets == nil {
			k.ObjectTargets = map[*manifest.Object]string{}
		}
	}
}

func (e *evaluation) reportSecrets() {
	if len(e.secrets) > 0 && e.Secrets != nil && !e.plan.Settings.KeepSecretsInOutput {
		e.Secrets(e.secrets...)
	}
	e.secrets = nil
}

type filterYAMLArgs struct {
	YAML       lang.Many[lang.Source] `arg:"yaml,required" doc:"Files or blobs."`
	Labels     lang.StringMap         `arg:"labels" doc:"Labels that an object must have."`
	Name       string                 `arg:"name" doc:"A regular expression, unanchored and in any case, like the three after it."`
	Namespace  string                 `arg:"namespace" doc:"Matches the namespace."`
	Kind       string                 `arg:"kind" doc:"Matches the kind: 'Service' matches ServiceAccount too."`
	APIVersion string                 `arg:"api_version" doc:"Matches the apiVersion."`
}

func (e *evaluation) filterYAML(a *filterYAMLArgs) (starlark.Value, error) {
	selector, err := manifest.NewSelector(a.APIVersion, a.Kind, a.Name, a.Namespace)
	if err != nil {
		return nil, err
	}
	objects, err := e.parseObjects(a.YAML...)
	if err != nil {
		return nil, err
	}
	var matching, rest []*manifest.Object
	for _, o := range objects {
		if selector.Matches(o) && o.HasLabels(a.Labels) {
			matching = append(matching, o)
		} else {
			rest = append(rest, o)
		}
	}
	var blobs starlark.Tuple
	for _, part := range [][]*manifest.Object{matching, rest} {
		text, err := manifest.Encode(part)
		if err != nil {
			return nil, err
		}
		blobs = append(blobs, lang.Blob{Text: text, Origin: "<filtered YAML>"})
	}
	return blobs, nil
}

// podReadiness is wait, ignore or succeeded.
type podReadiness joustv1.PodReadiness

func (r *podReadiness) Unpack(in *lang.Interp, v starlark.Value) error {
	if err := lang.Convert(in, v, (*string)(r)); err != nil {
		return err
	}
	return oneOfWords(string(*r), string(joustv1.PodReadinessWait), string(joustv1.PodReadinessIgnore), string(joustv1.PodReadinessSucceeded))
}

func (*podReadiness) TypeName() string { return "str" }

type k8sKindArgs struct {
	Kind         string         `arg:"kind,required" doc:"A regular expression, unanchored and in any case."`
	JSONPaths    lang.Strings   `arg:"image_json_path,keyword" doc:"JSONPaths of images, such as '{.spec.image}'."`
	APIVersion   string         `arg:"api_version" doc:"A regular expression for the apiVersion."`
	ImageObject  lang.StringMap `arg:"image_object" doc:"For an image whose name and tag are apart: a dict of json_path, repo_field and tag_field."`
	PodReadiness podReadiness   `arg:"pod_readiness" doc:"The default for these workloads: 'wait', 'ignore' or 'succeeded'."`
}

func (e *evaluation) k8sKind(a *k8sKindArgs) error {
	var split *tiltv1.KubernetesImageObjectDescriptor
	if o := a.ImageObject; o != nil {
		if len(a.JSONPaths) > 0 {
			return errors.New("image_json_path and image_object exclude each other")
		}
		if len(o) != 3 || o["json_path"] == "" || o["repo_field"] == "" || o["tag_field"] == "" {
			return errors.New("image_object needs exactly the keys json_path, repo_field and tag_field")
		}
		a.JSONPaths, split = []string{o["json_path"]}, &tiltv1.KubernetesImageObjectDescriptor{RepoField: o["repo_field"], TagField: o["tag_field"]}
	}
	return e.addKind(tiltv1.ObjectSelector{APIVersionRegexp: a.APIVersion, KindRegexp: a.Kind}, a.JSONPaths, split, a.PodReadiness)
}

type imageJSONPathArgs struct {
	Paths      lang.Strings `arg:"paths,required" doc:"JSONPaths of images."`
	APIVersion string       `arg:"api_version" doc:"A regular expression, unanchored and in any case, like the three after it."`
	Kind       string       `arg:"kind" doc:"Matches the kind."`
	Name       string       `arg:"name" doc:"Matches the name."`
	Namespace  string       `arg:"namespace" doc:"Matches the namespace."`
}

func (e *evaluation) imageJSONPath(a *imageJSONPathArgs) error {
	if a.Kind == "" && a.Name == "" && a.Namespace == "" {
		return errors.New("at least one of kind, name, or namespace must be specified")
	}
	selector := tiltv1.ObjectSelector{APIVersionRegexp: a.APIVersion, KindRegexp: a.Kind, NameRegexp: a.Name, NamespaceRegexp: a.Namespace}
	return e.addKind(selector, a.Paths, nil, "")
}

func (e *evaluation) addKind(s tiltv1.ObjectSelector, paths []string, split *tiltv1.KubernetesImageObjectDescriptor, readiness podReadiness) error {
	selector, err := manifest.NewSelector(s.APIVersionRegexp, s.KindRegexp, s.NameRegexp, s.NamespaceRegexp)
	if err != nil {
		return err
	}
	kind := plan.Kind{Selector: selector, PodReadiness: joustv1.PodReadiness(readiness)}
	for _, path := range paths {
		if err := (manifest.Locator{Path: path}).Validate(); err != nil {
			return err
		}
		kind.Locators = append(kind.Locators, tiltv1.KubernetesImageLocator{ObjectSelector: s, Path: path, Object: split})
	}
	e.plan.Kubernetes.Kinds = append(e.plan.Kubernetes.Kinds, kind)
	return nil
}

// workloadID is what a naming function is given.
type workloadID struct{ record }

func (workloadID) Type() string { return "K8sObjectID" }

type nameWorkloadsArgs struct {
	Func starlark.Callable `arg:"func,required" doc:"Takes a value with name, kind, namespace and group, and returns a unique name."`
}

func (e *evaluation) nameWorkloads(a *nameWorkloadsArgs) error {
	place := e.in.Place()
	if fn, ok := a.Func.(*starlark.Function); ok && fn.NumParams() == 0 {
		return fmt.Errorf("%s must take 1 argument", fn.Name())
	}
	e.plan.Kubernetes.NameWorkload = func(o *manifest.Object) (string, error) {
		result, err := e.in.Call(a.Func, workloadID{newRecord("K8sObjectID", starlark.StringDict{
			"name": starlark.String(o.GetName()), "kind": starlark.String(o.GetKind()),
			"namespace": starlark.String(cmp.Or(o.GetNamespace(), "default")), "group": starlark.String(o.Group()),
		})})
		if err != nil {
			return "", err
		}
		var name resourceName
		if err := name.Unpack(e.in, result); err != nil {
			return "", place.Errorf("workload_to_resource_function: the result for %s: %w", o, err)
		}
		return string(name), nil
	}
	return nil
}
