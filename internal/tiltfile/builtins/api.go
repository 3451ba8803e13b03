package builtins

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"

	"go.starlark.net/starlark"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/internal/tiltfile/lang"
	"github.com/joust-dev/joust/pkg/apis"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// field is an argument that sets the API field of the same name, in snake case.
type field struct{ name, doc string }

func apiBuiltins() []*Builtin {
	var (
		disableSource  = field{"disable_source", "What switches it off."}
		restartOn      = field{"restart_on", "The events that run it again."}
		cluster        = field{"cluster", "The name of a Cluster."}
		extraSelectors = field{"extra_selectors", "Label selectors of more pods."}
		forwards       = field{"port_forward_template_spec", "The ports to forward to the best pod."}
		podLogs        = field{"pod_log_stream_template_spec", "Which logs of its pods to follow."}
		args           = field{"args", "The program and its arguments."}
		dir            = field{"dir", "The working directory."}
		env            = field{"env", "Variables, as KEY=VALUE."}
		host           = field{"host", "The host; localhost by default."}
		port           = field{"port", "The port."}
		buttons        = field{"ui_buttons", "The names of UIButtons."}
	)
	return []*Builtin{
		object[tiltv1.Cmd]("cmd", args, dir, env, field{"readiness_probe", "Decides when it is ready."},
			restartOn, field{"start_on", "Holds it back until a click."}, disableSource),
		object[tiltv1.ConfigMap]("config_map", field{"data", "The values by key."}),
		object[tiltv1.FileWatch]("file_watch", field{"watched_paths", "Files and folders."}, field{"ignores", "What to leave out."}, disableSource),
		object[tiltv1.Extension]("extension", field{"repo_name", "The name of an ExtensionRepo."},
			field{"repo_path", "Its folder in the repository."}, field{"args", "What its config.parse() reads."}),
		object[tiltv1.ExtensionRepo]("extension_repo", field{"url", "An https://, http:// or file:// address."}, field{"ref", "A branch, tag or commit."},
			field{"load_host", "Makes ext://LOAD_HOST/NAME load from here."}, field{"git_subpath", "The folder that holds the extensions."}),
		object[tiltv1.UIButton]("ui_button", field{"location", "Where it is shown."}, field{"text", "What it says."},
			field{"icon_name", "The name of a Material icon."}, field{"icon_svg", "An SVG image."}, field{"disabled", "Greys it out."},
			field{"requires_confirmation", "Asks before each click."}, field{"inputs", "What it asks for."}),
		object[tiltv1.KubernetesApply]("kubernetes_apply", field{"yaml", "The objects."}, field{"image_maps", "The ImageMaps whose images to put in."},
			field{"image_locators", "Where else images are named."}, field{"timeout", "The limit on an apply, such as '30s'."},
			field{"kubernetes_discovery_template_spec", "How to find more pods."}, forwards, podLogs,
			field{"discovery_strategy", "'default' or 'selectors-only'."}, disableSource, field{"apply_cmd", "A command in place of yaml."},
			restartOn, field{"delete_cmd", "Undoes apply_cmd."}, cluster, field{"server_side_apply", "Applies on the server."}),
		object[tiltv1.KubernetesDiscovery]("kubernetes_discovery", field{"watches", "The objects whose pods to find."}, extraSelectors, forwards, podLogs, cluster),

		part[tiltv1.ConfigMapDisableSource]("config_map_disable_source", field{"name", "The ConfigMap."}, field{"key", "A key whose value is 'true' or 'false'."}),
		part[tiltv1.DisableSource]("disable_source", field{"config_map", "Disables while it is true."}, field{"every_config_map", "Disables while all are true."}),
		part[tiltv1.ExecAction]("exec_action", field{"command", args.doc}),
		part[tiltv1.Forward]("forward", field{"local_port", "The port here; 0 takes a free one."}, field{"container_port", "The port in the pod."},
			host, field{"name", "Labels the link."}, field{"path", "Is added to the link."}),
		part[handler]("handler", field{"exec", "A command to run."}, field{"http_get", "A request to make."}, field{"tcp_socket", "A port to connect to."}),
		part[tiltv1.HTTPGetAction]("http_get_action", field{"path", "The path to ask for."}, port, host,
			field{"scheme", "'HTTP' or 'HTTPS'."}, field{"http_headers", "The request's headers."}),
		part[tiltv1.HTTPHeader]("http_header", field{"name", "The header's name."}, field{"value", "Its value."}),
		part[tiltv1.IgnoreDef]("ignore_def", field{"base_path", "Where the patterns start."}, field{"patterns", "In .dockerignore syntax. None means all of base_path."}),
		part[tiltv1.KubernetesApplyCmd]("kubernetes_apply_cmd", args, dir, env),
		part[tiltv1.KubernetesDiscoveryTemplateSpec]("kubernetes_discovery_template_spec", extraSelectors),
		part[tiltv1.KubernetesImageLocator]("kubernetes_image_locator", field{"object_selector", "The objects to search."},
			field{"path", "A JSONPath."}, field{"object", "Set if the path leads to an image that is split in two."}),
		part[tiltv1.KubernetesImageObjectDescriptor]("kubernetes_image_object_descriptor", field{"repo_field", "The field of the name."}, field{"tag_field", "The field of the tag."}),
		part[tiltv1.KubernetesWatchRef]("kubernetes_watch_ref", field{"uid", "A pod, or an owner of pods."}, field{"namespace", "Its namespace."}, field{"name", "A note for readers."}),
		part[metav1.LabelSelector]("label_selector", field{"match_labels", "Labels that must be there."}, field{"match_expressions", "Requirements that must hold."}),
		part[metav1.LabelSelectorRequirement]("label_selector_requirement", field{"key", "The label."},
			field{"operator", "'In', 'NotIn', 'Exists' or 'DoesNotExist'."}, field{"values", "The values for In and NotIn."}),
		part[tiltv1.ObjectSelector]("object_selector", field{"api_version_regexp", "Matches the apiVersion."}, field{"kind_regexp", "Matches the kind."},
			field{"name_regexp", "Matches the name."}, field{"namespace_regexp", "Matches the namespace."}),
		part[tiltv1.PodLogStreamTemplateSpec]("pod_log_stream_template_spec", field{"since_time", "An RFC 3339 time; earlier lines are left out."},
			field{"only_containers", "The containers to follow."}, field{"ignore_containers", "The containers to leave out."}),
		part[tiltv1.PortForwardTemplateSpec]("port_forward_template_spec", field{"forwards", "The ports."}),
		part[tiltv1.Probe]("probe", field{"handler", "The check."}, field{"initial_delay_seconds", "The wait before the first check."},
			field{"timeout_seconds", "The limit on one check."}, field{"period_seconds", "The time between checks."},
			field{"success_threshold", "The passes in a row that make it ready."}, field{"failure_threshold", "The failures in a row that make it unready."}),
		part[tiltv1.RestartOnSpec]("restart_on_spec", field{"file_watches", "The names of FileWatches."}, buttons),
		part[tiltv1.StartOnSpec]("start_on_spec", field{"start_after", "An RFC 3339 time; earlier clicks do not count."}, buttons),
		part[tiltv1.TCPSocketAction]("tcp_socket_action", port, host),
		part[tiltv1.UIBoolInputSpec]("ui_bool_input_spec", field{"default_value", "Whether it starts ticked."},
			field{"true_string", "What a command sees if it is ticked."}, field{"false_string", "What a command sees if not."}),
		part[tiltv1.UIChoiceInputSpec]("ui_choice_input_spec", field{"choices", "The choices; the first is the default."}),
		part[tiltv1.UIComponentLocation]("ui_component_location", field{"component_id", "A resource's name, or 'nav'."}, field{"component_type", "'Resource' or 'Global'."}),
		part[tiltv1.UIHiddenInputSpec]("ui_hidden_input_spec", field{"value", "The fixed value."}),
		part[tiltv1.UIInputSpec]("ui_input_spec", field{"name", "The variable that a command gets."}, field{"label", "What the UIs call it."},
			field{"text", "A line of text."}, field{"bool", "A check box."}, field{"hidden", "A fixed value."}, field{"choice", "One of a list."}),
		part[tiltv1.UITextInputSpec]("ui_text_input_spec", field{"default_value", "The text at first."}, field{"placeholder", "A hint for an empty field."}),
	}
}

// handler is the part of a Probe that Tiltfiles nest, and the API does not.
type handler struct {
	Exec      *tiltv1.ExecAction
	HTTPGet   *tiltv1.HTTPGetAction
	TCPSocket *tiltv1.TCPSocketAction
}

func params(of reflect.Type, fields []field) []lang.Param {
	params := make([]lang.Param, len(fields))
	for i, f := range fields {
		params[i] = lang.Param{Name: f.name, Doc: f.doc, Type: "dict"}
		if goField, ok := fieldNamed(of, f.name); ok {
			params[i].Type = apiTypeName(goField.Type)
		}
	}
	return params
}

// part declares a builtin that checks its arguments against T and returns them as a dict.
func part[T any](name string, fields ...field) *Builtin {
	t := reflect.TypeFor[T]()
	doc := fmt.Sprintf("Makes the dict of a `%s`. A plain dict with these keys works too.", t.Name())
	return lang.Keyed("dict", "v1alpha1."+name, doc, func() []lang.Param { return params(t, fields) },
		func(e *evaluation, given *starlark.Dict) (starlark.Value, error) {
			return given, e.fill(reflect.New(t).Elem(), given)
		})
}

// object declares a builtin that registers an object of kind T.
func object[T any](name string, fields ...field) *Builtin {
	kind := apis.KindFor[T]()
	spec := func(obj apis.Object) reflect.Value {
		whole := reflect.ValueOf(obj).Elem()
		if spec := whole.FieldByName("Spec"); spec.IsValid() {
			return spec
		}
		return whole
	}
	metadata := []lang.Param{
		{Name: "name", Type: "str", Doc: "The object's name.", Required: true},
		{Name: "labels", Type: "dict[str, str]", Doc: "Its labels."},
		{Name: "annotations", Type: "dict[str, str]", Doc: "Its annotations."},
	}
	doc := fmt.Sprintf("Declares an object of kind `%s`; see `joust explain %s`. An identical repeat is fine.", kind.Name, kind.Singular())
	return lang.Keyed("", "v1alpha1."+name, doc,
		func() []lang.Param { return append(metadata, params(spec(kind.New()).Type(), fields)...) },
		func(e *evaluation, given *starlark.Dict) (starlark.Value, error) {
			obj, meta := kind.New(), starlark.NewDict(len(metadata))
			for _, p := range metadata {
				value, _, _ := given.Delete(starlark.String(p.Name)) // neither dict is frozen
				_ = meta.SetKey(starlark.String(p.Name), value)
			}
			if err := cmp.Or(e.fill(reflect.ValueOf(obj).Elem(), meta), e.fill(spec(obj), given)); err != nil {
				return nil, err
			}
			if cmd, ok := obj.(*tiltv1.Cmd); ok {
				cmd.Spec.Dir = e.dirOr(lang.Path(cmd.Spec.Dir))
			}
			return starlark.None, e.declare(obj)
		})
}

type objectKey struct {
	kind *apis.Kind
	name string
}

// declare adds an object to the plan, unless an identical one is there.
func (e *evaluation) declare(obj apis.Object) error {
	if err := store.Admit(obj); err != nil {
		return err
	}
	key := objectKey{apis.KindOf(obj), obj.GetName()}
	if earlier := e.declared[key]; earlier != nil {
		if !key.kind.SameSpec(earlier, obj) || !apis.Equal(earlier.GetLabels(), obj.GetLabels()) {
			return fmt.Errorf("%s %q already registered, with other values", strings.ToLower(key.kind.Name), key.name)
		}
		return nil
	}
	e.declared[key] = obj
	e.plan.Objects = append(e.plan.Objects, obj)
	return nil
}
