package builtins

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/joust-dev/joust/internal/tiltfile/lang"
	"github.com/joust-dev/joust/internal/tiltfile/plan"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func resourceBuiltins() []*Builtin {
	mode := func(m plan.TriggerMode, doc string) *Builtin {
		value := triggerMode{mode: m}
		return lang.Var(value.Type(), value.String(), doc, func(*evaluation) starlark.Value { return value })
	}
	return []*Builtin{
		lang.Returning("struct", "link", "Makes a link for the `links` of a resource. It has the fields `url` and `name`.", (*evaluation).link),
		lang.Func("trigger_mode", "Sets the default trigger mode of all resources, earlier ones too. It can be called once.", (*evaluation).setTriggerMode),
		mode(plan.TriggerAuto, "A change starts an update."),
		mode(plan.TriggerManual, "Changes collect until the resource is triggered."),
	}
}

// resourceName is the name of a new resource.
type resourceName string

func (n *resourceName) Unpack(in *lang.Interp, v starlark.Value) error {
	if err := lang.Convert(in, v, (*string)(n)); err != nil {
		return err
	}
	return checkResourceName(string(*n))
}

func (*resourceName) TypeName() string { return "str" }

func checkResourceName(name string) error {
	switch {
	case name == "":
		return errors.New("a resource's name cannot be empty")
	case name == "." || name == ".." || name == tiltv1.MainTiltfileName:
		return fmt.Errorf("a resource cannot be named %q", name)
	case strings.ContainsAny(name, "/%") || strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("invalid name %q: it may not contain '/', '%%' or control characters", name)
	}
	return nil
}

// labels group resources in the UIs.
type labels []string

func (l *labels) Unpack(in *lang.Interp, v starlark.Value) error {
	if err := (*lang.Strings)(l).Unpack(in, v); err != nil {
		return err
	}
	for _, label := range *l {
		if label == "" || len(validation.IsValidLabelValue(label)) > 0 {
			return fmt.Errorf("invalid label %q: use up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end", label)
		}
	}
	return nil
}

func (*labels) TypeName() string { return "str | list[str]" }

// links are strings and results of link().
type links []tiltv1.UIResourceLink

func (l *links) Unpack(in *lang.Interp, v starlark.Value) error {
	var items lang.Many[starlark.Value]
	if err := items.Unpack(in, v); err != nil {
		return err
	}
	for _, item := range items {
		address, isString := starlark.AsString(item)
		var name string
		if fields, ok := item.(*starlarkstruct.Struct); ok {
			address, name = stringField(fields, "url"), stringField(fields, "name")
		}
		if !isString && address == "" {
			return lang.Mismatch(item, "a string or a link()")
		}
		address, err := withScheme(address)
		if err != nil {
			return err
		}
		*l = append(*l, tiltv1.UIResourceLink{URL: address, Name: name})
	}
	return nil
}

func (*links) TypeName() string { return "str | struct | list[str | struct]" }

func stringField(s *starlarkstruct.Struct, name string) string {
	value, _ := s.Attr(name) // a missing field reads as empty
	text, _ := starlark.AsString(value)
	return text
}

// withScheme adds http:// to an address that lacks a scheme, as "localhost:8000" does.
func withScheme(address string) (string, error) {
	if address == "" {
		return "", errors.New("a link's URL cannot be empty")
	}
	u, err := url.Parse(address)
	if err == nil && u.Scheme != "" && (u.Opaque == "" || !unicode.IsDigit(rune(u.Opaque[0]))) {
		return address, nil
	}
	if _, err := url.Parse("http://" + address); err != nil || strings.Contains(address, "://") {
		return "", fmt.Errorf("%q is not a URL", address)
	}
	return "http://" + strings.TrimPrefix(address, "//"), nil
}

type linkArgs struct {
	URL  string `arg:"url,required" doc:"The address. Without a scheme it gets http://."`
	Name string `arg:"name" doc:"The text to show in place of the address."`
}

func (e *evaluation) link(a *linkArgs) (starlark.Value, error) {
	address, err := withScheme(a.URL)
	fields := starlark.StringDict{"url": starlark.String(address), "name": starlark.String(a.Name)}
	return starlarkstruct.FromStringDict(starlark.String("link"), fields), err
}

// triggerMode is TRIGGER_MODE_AUTO or TRIGGER_MODE_MANUAL.
type triggerMode struct {
	lang.Opaque
	mode plan.TriggerMode
}

func (triggerMode) Type() string            { return "TriggerMode" }
func (m triggerMode) Hash() (uint32, error) { return uint32(m.mode), nil }

func (m triggerMode) String() string {
	if m.mode == plan.TriggerManual {
		return "TRIGGER_MODE_MANUAL"
	}
	return "TRIGGER_MODE_AUTO"
}

type triggerModeArgs struct {
	Mode triggerMode `arg:"trigger_mode,required" doc:"TRIGGER_MODE_AUTO or TRIGGER_MODE_MANUAL."`
}

func (e *evaluation) setTriggerMode(a *triggerModeArgs) error {
	if e.plan.Settings.Trigger != plan.TriggerUnset {
		return errors.New("it can only be called once")
	}
	e.plan.Settings.Trigger = a.Mode.mode
	return nil
}
