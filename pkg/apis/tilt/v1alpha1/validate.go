package v1alpha1

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const maxPort = 65535

// problems gathers everything that is wrong with an object, so that one attempt shows it all.
type problems field.ErrorList

func specPath(name string, more ...string) *field.Path {
	return field.NewPath("spec").Child(name, more...)
}

func (p *problems) add(errs ...*field.Error) { *p = append(*p, errs...) }

func (p problems) list() field.ErrorList { return field.ErrorList(p) }

func (p *problems) require(present bool, at *field.Path) {
	if !present {
		p.add(field.Required(at, ""))
	}
}

func (p *problems) port(port, lowest int32, at *field.Path) {
	if port < lowest || port > maxPort {
		p.add(field.Invalid(at, port, "must be a port number from 1 to 65535"))
	}
}

func (p *problems) notNegative(n int64, at *field.Path) {
	if n < 0 {
		p.add(field.Invalid(at, field.OmitValueType{}, "must not be negative"))
	}
}

func (p *problems) exactlyOne(at *field.Path, names string, set ...bool) {
	if len(slices.DeleteFunc(set, func(isSet bool) bool { return !isSet })) != 1 {
		p.add(field.Invalid(at, field.OmitValueType{}, "must have exactly one of "+names))
	}
}

// oneOf accepts an empty value, which stands for the default.
func oneOf[T ~string](p *problems, value T, at *field.Path, allowed ...T) {
	if value != "" && !slices.Contains(allowed, value) {
		p.add(field.NotSupported(at, value, allowed))
	}
}

func (p *problems) disableSource(d *DisableSource) {
	if d == nil {
		return
	}
	at := specPath("disableSource")
	check := func(cm ConfigMapDisableSource, at *field.Path) {
		p.require(cm.Name != "", at.Child("name"))
		p.require(cm.Key != "", at.Child("key"))
	}
	if d.ConfigMap != nil {
		check(*d.ConfigMap, at.Child("configMap"))
	}
	for i, cm := range d.EveryConfigMap {
		check(cm, at.Child("everyConfigMap").Index(i))
	}
}

func (p *problems) forwards(forwards []Forward, at *field.Path) {
	type address struct {
		host string
		port int32
	}
	taken := map[address]bool{}
	for i, f := range forwards {
		// Without a container port, the pod's own ports decide.
		if f.ContainerPort != 0 || f.LocalPort == 0 {
			p.port(f.ContainerPort, 1, at.Index(i).Child("containerPort"))
		}
		p.port(f.LocalPort, 0, at.Index(i).Child("localPort"))
		local := address{f.Host, f.LocalPort}
		if f.LocalPort != 0 && taken[local] {
			p.add(field.Duplicate(at.Index(i).Child("localPort"), f.LocalPort))
		}
		taken[local] = true
	}
}

func (p *problems) selectors(selectors []metav1.LabelSelector, at *field.Path) {
	for i := range selectors {
		p.add(metavalidation.ValidateLabelSelector(&selectors[i], metavalidation.LabelSelectorValidationOptions{}, at.Index(i))...)
	}
}

// Validate implements apis.Validator.
func (o *Cmd) Validate() field.ErrorList {
	var p problems
	p.require(len(o.Spec.Args) > 0, specPath("args"))
	oneOf(&p, o.Spec.Restart, specPath("restart"), RestartOnFailure, RestartAlways)
	p.notNegative(int64(o.Spec.StopGracePeriod.Duration), specPath("stopGracePeriod"))
	p.disableSource(o.Spec.DisableSource)
	if probe := o.Spec.ReadinessProbe; probe != nil {
		p.probe(probe, specPath("readinessProbe"))
	}
	return p.list()
}

func (p *problems) probe(probe *Probe, at *field.Path) {
	p.exactlyOne(at, "exec, httpGet and tcpSocket", probe.Exec != nil, probe.HTTPGet != nil, probe.TCPSocket != nil)
	if probe.Exec != nil {
		p.require(len(probe.Exec.Command) > 0, at.Child("exec", "command"))
	}
	if get := probe.HTTPGet; get != nil {
		p.port(get.Port, 1, at.Child("httpGet", "port"))
		oneOf(p, URIScheme(strings.ToUpper(string(get.Scheme))), at.Child("httpGet", "scheme"), URISchemeHTTP, URISchemeHTTPS)
	}
	if probe.TCPSocket != nil {
		p.port(probe.TCPSocket.Port, 1, at.Child("tcpSocket", "port"))
	}
	p.notNegative(int64(probe.InitialDelaySeconds), at.Child("initialDelaySeconds"))
	p.notNegative(int64(probe.TimeoutSeconds), at.Child("timeoutSeconds"))
	p.notNegative(int64(probe.PeriodSeconds), at.Child("periodSeconds"))
	p.notNegative(int64(probe.SuccessThreshold), at.Child("successThreshold"))
	p.notNegative(int64(probe.FailureThreshold), at.Child("failureThreshold"))
}

// Validate implements apis.Validator.
func (o *FileWatch) Validate() field.ErrorList {
	var p problems
	p.require(len(o.Spec.WatchedPaths) > 0, specPath("watchedPaths"))
	for i, watched := range o.Spec.WatchedPaths {
		p.require(watched != "", specPath("watchedPaths").Index(i))
	}
	p.disableSource(o.Spec.DisableSource)
	return p.list()
}

// Is reports whether t is want, in any case.
func (t ComponentType) Is(want ComponentType) bool { return strings.EqualFold(string(t), string(want)) }

func (p *problems) location(l UIComponentLocation) {
	p.require(l.ComponentID != "", specPath("location", "componentID"))
	if !l.ComponentType.Is(ComponentTypeResource) && !l.ComponentType.Is(ComponentTypeGlobal) {
		p.add(field.NotSupported(specPath("location", "componentType"), l.ComponentType,
			[]ComponentType{ComponentTypeResource, ComponentTypeGlobal}))
	}
}

// Validate implements apis.Validator.
func (o *UIButton) Validate() field.ErrorList {
	var p problems
	p.require(o.Spec.Text != "", specPath("text"))
	p.location(o.Spec.Location)
	if o.Spec.IconSVG != "" && !strings.Contains(o.Spec.IconSVG, "<svg") {
		p.add(field.Invalid(specPath("iconSVG"), field.OmitValueType{}, "must hold an <svg> element"))
	}
	seen := map[string]bool{}
	for i, in := range o.Spec.Inputs {
		at := specPath("inputs").Index(i)
		p.require(in.Name != "", at.Child("name"))
		if seen[in.Name] {
			p.add(field.Duplicate(at.Child("name"), in.Name))
		}
		seen[in.Name] = true
		p.exactlyOne(at, "text, bool, hidden and choice", in.Text != nil, in.Bool != nil, in.Hidden != nil, in.Choice != nil)
	}
	return p.list()
}

// Validate implements apis.Validator.
func (o *ToggleButton) Validate() field.ErrorList {
	var p problems
	p.location(o.Spec.Location)
	p.require(o.Spec.On.Text != "", specPath("on", "text"))
	p.require(o.Spec.Off.Text != "", specPath("off", "text"))
	at, source := specPath("stateSource", "configMap"), o.Spec.StateSource.ConfigMap
	p.require(source != nil, at)
	if source != nil {
		p.require(source.Name != "", at.Child("name"))
		p.require(source.Key != "", at.Child("key"))
		if source.OnValue == source.OffValue {
			p.add(field.Invalid(at.Child("offValue"), source.OffValue, "must differ from onValue"))
		}
	}
	return p.list()
}

// Validate implements apis.Validator.
func (o *Session) Validate() field.ErrorList {
	var p problems
	p.require(o.Spec.ExitCondition != "", specPath("exitCondition"))
	oneOf(&p, o.Spec.ExitCondition, specPath("exitCondition"), ExitConditionManual, ExitConditionCI)
	return p.list()
}

// Validate implements apis.Validator.
func (o *Tiltfile) Validate() field.ErrorList {
	var p problems
	if !filepath.IsAbs(o.Spec.Path) {
		p.add(field.Invalid(specPath("path"), o.Spec.Path, "must be an absolute path"))
	}
	return p.list()
}

// Validate implements apis.Validator.
func (o *ExtensionRepo) Validate() field.ErrorList {
	var p problems
	folder, local := strings.CutPrefix(o.Spec.URL, "file://")
	switch {
	case o.Spec.URL == "":
		p.add(field.Required(specPath("url"), ""))
	case local && !filepath.IsAbs(folder):
		p.add(field.Invalid(specPath("url"), o.Spec.URL, "file:// must be followed by an absolute path"))
	}
	return p.list()
}

// Validate implements apis.Validator.
func (o *Extension) Validate() field.ErrorList {
	var p problems
	p.require(o.Spec.RepoName != "", specPath("repoName"))
	return p.list()
}

// Validate implements apis.Validator.
func (o *Cluster) Validate() field.ErrorList {
	var p problems
	if c := o.Spec.Connection; c != nil {
		p.exactlyOne(specPath("connection"), "kubernetes and docker", c.Kubernetes != nil, c.Docker != nil)
	}
	if r := o.Spec.DefaultRegistry; r != nil {
		p.require(r.Host != "", specPath("defaultRegistry", "host"))
	}
	return p.list()
}

// Default implements apis.Defaulter.
func (o *KubernetesApply) Default() { defaultCluster(&o.Spec.Cluster) }

// Default implements apis.Defaulter.
func (o *KubernetesDiscovery) Default() { defaultCluster(&o.Spec.Cluster) }

// Default implements apis.Defaulter.
func (o *PortForward) Default() { defaultCluster(&o.Spec.Cluster) }

// Default implements apis.Defaulter.
func (o *PodLogStream) Default() { defaultCluster(&o.Spec.Cluster) }

func defaultCluster(name *string) {
	if *name == "" {
		*name = ClusterNameDefault
	}
}

// Validate implements apis.Validator.
func (o *KubernetesApply) Validate() field.ErrorList {
	var p problems
	s := &o.Spec
	p.exactlyOne(field.NewPath("spec"), "yaml and applyCmd", s.YAML != "", s.ApplyCmd != nil)
	if s.ApplyCmd != nil {
		p.require(len(s.ApplyCmd.Args) > 0, specPath("applyCmd", "args"))
	}
	p.notNegative(int64(s.Timeout.Duration), specPath("timeout"))
	oneOf(&p, s.DiscoveryStrategy, specPath("discoveryStrategy"),
		KubernetesDiscoveryStrategyDefault, KubernetesDiscoveryStrategySelectorsOnly)
	for i, locator := range s.ImageLocators {
		at, sel := specPath("imageLocators").Index(i), locator.ObjectSelector
		p.require(locator.Path != "", at.Child("path"))
		for _, pattern := range []string{sel.APIVersionRegexp, sel.KindRegexp, sel.NameRegexp, sel.NamespaceRegexp} {
			if _, err := regexp.Compile(pattern); err != nil {
				p.add(field.Invalid(at.Child("objectSelector"), pattern, err.Error()))
			}
		}
	}
	if t := s.KubernetesDiscoveryTemplateSpec; t != nil {
		p.selectors(t.ExtraSelectors, specPath("kubernetesDiscoveryTemplateSpec", "extraSelectors"))
	}
	if t := s.PortForwardTemplateSpec; t != nil {
		p.forwards(t.Forwards, specPath("portForwardTemplateSpec", "forwards"))
	}
	p.disableSource(s.DisableSource)
	return p.list()
}

// Validate implements apis.Validator.
func (o *KubernetesDiscovery) Validate() field.ErrorList {
	var p problems
	for i, w := range o.Spec.Watches {
		p.require(w.Namespace != "", specPath("watches").Index(i).Child("namespace"))
	}
	p.selectors(o.Spec.ExtraSelectors, specPath("extraSelectors"))
	if t := o.Spec.PortForwardTemplateSpec; t != nil {
		p.forwards(t.Forwards, specPath("portForwardTemplateSpec", "forwards"))
	}
	return p.list()
}

// Validate implements apis.Validator.
func (o *PortForward) Validate() field.ErrorList {
	var p problems
	needsPod := slices.ContainsFunc(o.Spec.Forwards, func(f Forward) bool { return f.Service == "" })
	// A discovery's forward holds its ports while there is no pod.
	p.require(o.Spec.PodName != "" || !needsPod || len(o.OwnerReferences) > 0, specPath("podName"))
	p.require(len(o.Spec.Forwards) > 0, specPath("forwards"))
	p.forwards(o.Spec.Forwards, specPath("forwards"))
	return p.list()
}

// Validate implements apis.Validator.
func (o *PodLogStream) Validate() field.ErrorList {
	var p problems
	p.require(o.Spec.Pod != "", specPath("pod"))
	return p.list()
}

// Validate implements apis.Validator.
func (o *ImageMap) Validate() field.ErrorList {
	var p problems
	p.require(o.Spec.Selector != "", specPath("selector"))
	return p.list()
}

// Validate implements apis.Validator.
func (o *DockerImage) Validate() field.ErrorList {
	var p problems
	p.require(o.Spec.Ref != "", specPath("ref"))
	oneOf(&p, o.Spec.ClusterNeeds, specPath("clusterNeeds"), ClusterImageNeedsPush, ClusterImageNeedsBase)
	return p.list()
}

// Validate implements apis.Validator.
func (o *CmdImage) Validate() field.ErrorList {
	var p problems
	p.require(o.Spec.Ref != "", specPath("ref"))
	oneOf(&p, o.Spec.ClusterNeeds, specPath("clusterNeeds"), ClusterImageNeedsPush, ClusterImageNeedsBase)
	oneOf(&p, o.Spec.OutputMode, specPath("outputMode"),
		CmdImageOutputLocalDocker, CmdImageOutputLocalDockerAndRemote, CmdImageOutputRemote)
	return p.list()
}

// Validate implements apis.Validator.
func (o *LiveUpdate) Validate() field.ErrorList {
	var p problems
	selector := o.Spec.Selector
	p.exactlyOne(specPath("selector"), "kubernetes and dockerCompose", selector.Kubernetes != nil, selector.DockerCompose != nil)
	if selector.Kubernetes != nil {
		p.require(selector.Kubernetes.DiscoveryName != "", specPath("selector", "kubernetes", "discoveryName"))
	}
	if selector.DockerCompose != nil {
		p.require(selector.DockerCompose.Service != "", specPath("selector", "dockerCompose", "service"))
	}
	for i, sync := range o.Spec.Syncs {
		if !path.IsAbs(sync.ContainerPath) {
			p.add(field.Invalid(specPath("syncs").Index(i).Child("containerPath"), sync.ContainerPath, "must be an absolute path"))
		}
	}
	for i, exec := range o.Spec.Execs {
		p.require(len(exec.Args) > 0, specPath("execs").Index(i).Child("args"))
	}
	oneOf(&p, o.Spec.Restart, specPath("restart"), LiveUpdateRestartStrategyNone, LiveUpdateRestartStrategyAlways)
	return p.list()
}

// Validate implements apis.Validator.
func (o *DockerComposeService) Validate() field.ErrorList {
	var p problems
	p.require(o.Spec.Service != "", specPath("service"))
	p.disableSource(o.Spec.DisableSource)
	return p.list()
}

// Validate implements apis.Validator.
func (o *DockerComposeLogStream) Validate() field.ErrorList {
	var p problems
	p.require(o.Spec.Service != "", specPath("service"))
	return p.list()
}
