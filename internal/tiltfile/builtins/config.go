package builtins

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"go.starlark.net/starlark"

	"github.com/joust-dev/joust/internal/tiltfile/lang"
	"github.com/joust-dev/joust/internal/tiltfile/plan"
	"github.com/joust-dev/joust/internal/usererr"
)

const configFile = "tilt_config.json"

// settingType is also what the usage text calls a setting's value.
type settingType string

const (
	stringSetting settingType = "string"
	listSetting   settingType = "list[string]"
	boolSetting   settingType = "bool"
	objectSetting settingType = "object"
)

func configBuiltins() []*Builtin {
	text := func(name, doc string, value func(*evaluation) string) *Builtin {
		return lang.Var("str", "config."+name, doc, func(e *evaluation) starlark.Value { return starlark.String(value(e)) })
	}
	return []*Builtin{
		defining("define_string", stringSetting, "Declares a setting, given as `--name VALUE`."),
		defining("define_string_list", listSetting, "Declares a list, given by repeating `--name VALUE`."),
		defining("define_bool", boolSetting, "Declares a switch, given as `--name` or `--name=false`."),
		defining("define_object", objectSetting, "Declares a setting whose value is JSON."),
		lang.Returning("dict[str, Any]", "config.parse", "Returns the settings that were set: those of tilt_config.json, "+
			"replaced key by key by the Tiltfile's arguments. Arguments then no longer name resources.", (*evaluation).parseConfig),
		lang.Func("config.set_enabled_resources", "Enables only these resources and what they depend on.", (*evaluation).setEnabled),
		lang.Func("config.clear_enabled_resources", "Starts with every resource disabled.", (*evaluation).clearEnabled),
		text("main_path", "The absolute path of the main Tiltfile.", (*evaluation).mainPath),
		text("main_dir", "The folder of the main Tiltfile.", func(e *evaluation) string { return filepath.Dir(e.mainPath()) }),
		text("tilt_subcommand", "`'up'`, `'ci'`, `'down'`, `'docker-prune'` or `'alpha tiltfile-result'`.", func(e *evaluation) string { return e.Subcommand }),
	}
}

type configState struct {
	definitions []definition
	// dir is where the config functions were first called.
	dir    string
	parsed bool
	// ownsArgs is true once the Tiltfile's arguments no longer name the resources to enable.
	ownsArgs bool
}

type defineArgs struct {
	Name  string `arg:"name,required" doc:"The key in tilt_config.json, and the flag."`
	Args  bool   `arg:"args" default:"False" doc:"Takes the positional arguments. At most one setting can."`
	Usage string `arg:"usage" doc:"What the usage text says of it."`
}

type definition struct {
	defineArgs
	typ settingType
}

func defining(name string, typ settingType, doc string) *Builtin {
	return lang.Func("config."+name, doc, func(e *evaluation, a *defineArgs) error {
		if err := e.checkConfigDir(); err != nil {
			return err
		}
		if e.config.parsed {
			return errors.New("it cannot be called after config.parse")
		}
		if a.Name == "" {
			return errors.New("the name cannot be empty")
		}
		for _, other := range e.config.definitions {
			if other.Name == a.Name {
				return fmt.Errorf("%s defined multiple times", a.Name)
			}
			if other.Args && a.Args {
				return fmt.Errorf("both %s and %s are defined as positional args", a.Name, other.Name)
			}
		}
		e.config.definitions = append(e.config.definitions, definition{*a, typ})
		return nil
	})
}

func (e *evaluation) checkConfigDir() error {
	if e.config.dir != "" && e.config.dir != e.in.Dir() {
		return fmt.Errorf("it can only be called from one Tiltfile working directory, but was called from %s and %s", e.config.dir, e.in.Dir())
	}
	e.config.dir = e.in.Dir()
	return nil
}

func (e *evaluation) parseConfig(*none) (starlark.Value, error) {
	if err := e.checkConfigDir(); err != nil {
		return nil, err
	}
	e.config.parsed, e.config.ownsArgs = true, true
	values, err := e.readConfigFile(e.in.Abs(configFile))
	if err != nil {
		return nil, err
	}
	given, err := parseConfigArgs(e.config.definitions, e.Args)
	if err != nil {
		return nil, err
	}
	maps.Copy(values, given)
	return lang.FromData(values), nil
}

func (e *evaluation) readConfigFile(path string) (map[string]any, error) {
	text, _, err := e.readSource(lang.Source{Path: path})
	if errors.Is(err, fs.ErrNotExist) || err == nil && strings.TrimSpace(text) == "" {
		return map[string]any{}, nil
	}
	if err != nil {
		return nil, err
	}
	data, err := parseJSON(path, text)
	if err != nil {
		return nil, err
	}
	values, ok := data.(map[string]any)
	if !ok {
		return nil, fmt.Errorf("%s must hold a JSON object", path)
	}
	maps.DeleteFunc(values, func(_ string, value any) bool { return value == nil })
	names := settingNames(e.config.definitions)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		i := slices.Index(names, name)
		if i < 0 {
			return nil, fmt.Errorf("%s specified unknown setting name '%s'%s", path, name, usererr.DidYouMean(name, names))
		}
		if typ := e.config.definitions[i].typ; !typ.accepts(values[name]) {
			return nil, fmt.Errorf("%s specified invalid value for setting %s: want a %s", path, name, typ)
		}
	}
	return values, nil
}

func settingNames(definitions []definition) []string {
	names := make([]string, len(definitions))
	for i, d := range definitions {
		names[i] = d.Name
	}
	return names
}

func (t settingType) accepts(value any) bool {
	switch value := value.(type) {
	case string:
		return t == stringSetting || t == objectSetting
	case bool:
		return t == boolSetting || t == objectSetting
	case []any:
		return t == objectSetting || t == listSetting && !slices.ContainsFunc(value, func(v any) bool { return !stringSetting.accepts(v) })
	}
	return t == objectSetting
}

// settingFlag is a pflag.Value that writes to values.
type settingFlag struct {
	definition
	values map[string]any
}

func (f settingFlag) String() string { return "" }
func (f settingFlag) Type() string   { return string(f.typ) }

func (f settingFlag) Set(text string) (err error) {
	old, repeated := f.values[f.Name]
	switch {
	case f.typ == listSetting:
		list, _ := old.([]any)
		f.values[f.Name] = append(list, text)
	case repeated:
		err = fmt.Errorf("%s settings can only be specified once. multiple values found (last value: %s)", f.typ, text)
	case f.typ == boolSetting:
		f.values[f.Name], err = strconv.ParseBool(text)
	case f.typ == objectSetting:
		f.values[f.Name], err = parseJSON(f.Name, text)
	default:
		f.values[f.Name] = text
	}
	return err
}

func parseConfigArgs(definitions []definition, args []string) (map[string]any, error) {
	values := map[string]any{}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	var positional *settingFlag
	for _, d := range definitions {
		flag := settingFlag{d, values}
		if d.Args {
			positional = &flag
		}
		if added := flags.VarPF(flag, d.Name, "", d.Usage); d.typ == boolSetting {
			added.NoOptDefVal = "true"
		}
	}
	err := flags.Parse(args)
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		err = fmt.Errorf("%w%s", err, usererr.DidYouMean(unknown.GetSpecifiedName(), settingNames(definitions)))
	}
	for _, arg := range flags.Args() {
		if err == nil && positional == nil {
			err = fmt.Errorf("positional CLI args (%q) were specified, but none were expected", strings.Join(flags.Args(), " "))
		}
		if err == nil {
			err = positional.Set(arg)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("invalid Tiltfile config args: %w\nUsage:\n%s", err, flags.FlagUsages())
	}
	return values, nil
}

type setEnabledArgs struct {
	Resources []string `arg:"resources,required" doc:"Their names. An empty list means all."`
}

func (e *evaluation) setEnabled(a *setEnabledArgs) error {
	e.plan.Enabled, e.config.ownsArgs = plan.Selection{Names: a.Resources, Place: e.in.Place()}, true
	return nil
}

func (e *evaluation) clearEnabled(*none) error {
	e.plan.Enabled, e.config.ownsArgs = plan.Selection{None: true}, true
	return nil
}
