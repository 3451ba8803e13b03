package builtins

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"go.starlark.net/starlark"
	"sigs.k8s.io/yaml"

	"github.com/joust-dev/joust/internal/manifest"
	"github.com/joust-dev/joust/internal/textfile"
	"github.com/joust-dev/joust/internal/tiltfile/lang"
)

func dataBuiltins() []*Builtin {
	return []*Builtin{
		lang.Returning("Any", "read_json", "Reads, watches and decodes a JSON file.", reading(jsonValue)),
		lang.Returning("Any", "read_yaml", "Reads, watches and decodes a YAML file of one document.", reading(yamlValue)),
		lang.Returning("list", "read_yaml_stream", "Reads, watches and decodes a YAML file of any number of documents.", reading(yamlValues)),
		lang.Returning("Any", "decode_json", "Decodes JSON. The keys of dicts come sorted.", (*evaluation).decodeJSON),
		lang.Returning("Any", "decode_yaml", "Decodes one document of YAML 1.1, where `yes` is True and `010` is 8. No document gives None.", decodingYAML(yamlValue)),
		lang.Returning("list", "decode_yaml_stream", "Decodes YAML documents, leaving out the empty ones.", decodingYAML(yamlValues)),
		lang.Returning("str", "encode_json", "Encodes a value as indented JSON with sorted keys.", (*evaluation).encodeJSON),
		lang.Returning("blob", "encode_yaml", "Encodes a value as YAML with sorted keys.", (*evaluation).encodeYAML),
		lang.Returning("blob", "encode_yaml_stream", "Encodes each value as a YAML document.", (*evaluation).encodeYAMLStream),
	}
}

// decoder turns text into a value. Its errors use name for the text.
type decoder func(name, text string) (starlark.Value, error)

func jsonValue(name, text string) (starlark.Value, error) {
	data, err := parseJSON(name, text)
	return lang.FromData(data), err
}

func parseJSON(name, text string) (data any, err error) {
	if err := manifest.CheckSize(name, text); err != nil {
		return nil, err
	}
	in := json.NewDecoder(strings.NewReader(text))
	in.UseNumber()
	err = in.Decode(&data)
	offset := in.InputOffset()
	switch syntaxErr, isSyntax := errors.AsType[*json.SyntaxError](err); {
	case isSyntax:
		offset = syntaxErr.Offset - 1
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		offset, err = int64(len(text)), errors.New("it ends too soon")
	case err == nil && strings.TrimSpace(text[offset:]) != "":
		err = errors.New("there is more than one value")
	}
	if err != nil {
		before, after := text[:max(offset, 0)], text[max(offset, 0):]
		return nil, fmt.Errorf("%s:%d: error parsing JSON: %w%s", name, 1+strings.Count(before, "\n"), err, jsonHint(before, after))
	}
	return data, nil
}

// jsonHint names the habit that has made JSON invalid between two parts of it.
func jsonHint(before, after string) string {
	switch after = strings.TrimLeft(after, " \t\n"); {
	case strings.HasPrefix(after, "/") || strings.HasPrefix(after, "#"):
		return " (JSON has no comments)"
	case strings.HasSuffix(strings.TrimSpace(before), ",") && (strings.HasPrefix(after, "}") || strings.HasPrefix(after, "]")):
		return " (JSON allows no comma after the last item)"
	}
	return textfile.Hint(after[:min(len(after), 4)])
}

func yamlValue(name, text string) (starlark.Value, error) {
	documents, err := manifest.Documents(name, text)
	switch {
	case err != nil || len(documents) == 0:
		return starlark.None, err
	case len(documents) > 1:
		return nil, fmt.Errorf("%s:%d: expected a YAML document but found a YAML stream. Use read_yaml_stream or decode_yaml_stream",
			name, documents[1].Line)
	}
	return lang.FromData(documents[0].Value), nil
}

func yamlValues(name, text string) (starlark.Value, error) {
	documents, err := manifest.Documents(name, text)
	values := make([]starlark.Value, len(documents))
	for i, d := range documents {
		values[i] = lang.FromData(d.Value)
	}
	return starlark.NewList(values), err
}

type readDataArgs struct {
	Path    lang.Path      `arg:"paths,required" doc:"One file."`
	Default starlark.Value `arg:"default,nullable" doc:"What to return if the file is missing."`
}

func reading(decode decoder) func(*evaluation, *readDataArgs) (starlark.Value, error) {
	return func(e *evaluation, a *readDataArgs) (starlark.Value, error) {
		value, err := e.decode(decode, lang.Source{Path: string(a.Path)})
		if errors.Is(err, fs.ErrNotExist) && a.Default != nil {
			return a.Default, nil
		}
		return value, err
	}
}

func (e *evaluation) decode(decode decoder, from lang.Source) (starlark.Value, error) {
	text, name, err := e.readSource(from)
	if err != nil {
		return nil, err
	}
	return decode(name, text)
}

// content is a string or blob that is the text itself.
type content struct{ lang.Source }

func (c *content) Unpack(in *lang.Interp, v starlark.Value) error {
	blob, _ := v.(lang.Blob)
	c.Blob.Origin = cmp.Or(blob.Origin, "<string>")
	return (*lang.Text)(&c.Blob.Text).Unpack(in, v)
}

type decodeJSONArgs struct {
	JSON content `arg:"json,required" doc:"The text."`
}

func (e *evaluation) decodeJSON(a *decodeJSONArgs) (starlark.Value, error) {
	return e.decode(jsonValue, a.JSON.Source)
}

type decodeYAMLArgs struct {
	YAML content `arg:"yaml,required" doc:"The text."`
}

func decodingYAML(decode decoder) func(*evaluation, *decodeYAMLArgs) (starlark.Value, error) {
	return func(e *evaluation, a *decodeYAMLArgs) (starlark.Value, error) { return e.decode(decode, a.YAML.Source) }
}

type encodeArgs struct {
	Obj starlark.Value `arg:"obj,required" doc:"None, a bool, a number, a string, or a list or dict of those. Keys are strings."`
}

func (e *evaluation) encodeJSON(a *encodeArgs) (starlark.Value, error) {
	data, err := lang.ToData(a.Obj)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	out := json.NewEncoder(&text)
	out.SetIndent("", "  ")
	err = out.Encode(data)
	return starlark.String(text.String()), err
}

func (e *evaluation) encodeYAML(a *encodeArgs) (starlark.Value, error) {
	return e.encodeYAMLStream(&encodeStreamArgs{Objs: []starlark.Value{a.Obj}})
}

type encodeStreamArgs struct {
	Objs []starlark.Value `arg:"objs,required" doc:"The values."`
}

func (e *evaluation) encodeYAMLStream(a *encodeStreamArgs) (starlark.Value, error) {
	if err := lang.CheckPrintable(starlark.Tuple(a.Objs)); err != nil {
		return nil, err
	}
	documents := make([]string, len(a.Objs))
	for i, obj := range a.Objs {
		data, err := lang.ToData(obj)
		if err != nil {
			return nil, err
		}
		text, err := yaml.Marshal(data)
		if err != nil {
			return nil, err
		}
		documents[i] = string(text)
	}
	return lang.Blob{Text: strings.Join(documents, "---\n"), Origin: "<encoded YAML>"}, nil
}
