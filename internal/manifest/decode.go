package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	yaml "go.yaml.in/yaml/v2"

	"github.com/joust-dev/joust/internal/textfile"
)

// Limits on one YAML stream, far above what a cluster accepts.
const (
	MaxBytes = 64 << 20 // of the text, and of what its aliases expand to
	MaxDepth = 200      // of nested lists and mappings
	// MaxItems counts lines and commas, which bound the values: each takes a hundred times its text while it is decoded.
	MaxItems = 2_000_000
)

// Error is a fault at a known place in a YAML stream.
type Error struct {
	File    string
	Line    int
	Message string
	// Limit means that the stream may be valid, but is past a limit.
	Limit bool
}

func (e *Error) Error() string { return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Message) }

// Document is one non-empty document of a stream.
type Document struct {
	// Value is a bool, int64, float64, string, []any or map[string]any.
	Value any
	Line  int
}

// CheckSize refuses YAML or JSON that is too big to decode.
func CheckSize(file, text string) error {
	switch {
	case len(text) > MaxBytes:
		return &Error{File: file, Line: 1, Limit: true, Message: fmt.Sprintf("the text is larger than the limit of %d MiB", MaxBytes>>20)}
	case strings.Count(text, "\n")+strings.Count(text, ",") > MaxItems:
		return &Error{File: file, Line: 1, Limit: true, Message: fmt.Sprintf("the text has more than the limit of %d lines and commas", MaxItems)}
	}
	return nil
}

// Documents decodes a stream of YAML 1.1 documents or JSON values as kubectl
// does, and skips the empty ones. The text must be UTF-8; file names it in errors.
func Documents(file, text string) ([]Document, error) {
	if err := CheckSize(file, text); err != nil {
		return nil, err
	}
	if line := textfile.FirstNonUTF8(text); line > 0 {
		return nil, &Error{File: file, Line: line, Message: "this line's encoding is not UTF-8; save the file as UTF-8"}
	}
	var documents []Document
	normal := normalizer{budget: MaxBytes}
	for _, part := range split(text) {
		values, err := decodePart(part.text)
		if err != nil {
			return nil, syntaxError(file, part, err)
		}
		for _, value := range values {
			if value, err = normal.value(value, 0); err != nil {
				return nil, &Error{File: file, Line: part.line, Message: err.Error(), Limit: normal.passed}
			} else if value != nil {
				documents = append(documents, Document{value, part.line})
			}
		}
	}
	return documents, nil
}

// part is the text between two document markers.
type part struct {
	text string
	line int
}

// split cuts a stream at its markers. Decoding each part alone lets joined
// files keep their byte order marks and gives each object a line number.
func split(text string) []part {
	var parts []part
	var body strings.Builder
	first, number := 1, 0
	flush := func(next int) {
		if strings.TrimSpace(body.String()) != "" {
			parts = append(parts, part{body.String(), first})
		}
		body.Reset()
		first = next
	}
	for line := range strings.Lines(text) {
		number++
		line = strings.TrimPrefix(line, "\ufeff")
		rest, marked := afterMarker(line)
		switch trimmed := strings.TrimSpace(rest); {
		case marked && (trimmed == "" || trimmed[0] == '#'):
			flush(number + 1)
		case marked:
			flush(number)
			body.WriteString(rest)
		case strings.HasPrefix(line, "%YAML "):
			body.WriteByte('\n')
		default:
			body.WriteString(line)
		}
	}
	flush(0)
	return parts
}

func afterMarker(line string) (rest string, marked bool) {
	if !strings.HasPrefix(line, "---") && !strings.HasPrefix(line, "...") {
		return "", false
	}
	rest = line[3:]
	return rest, rest == "" || strings.ContainsRune(" \t\r\n", rune(rest[0]))
}

func decodePart(text string) ([]any, error) {
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		// A flow mapping also starts with a brace, so a failure here is not final.
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		if values, err := decodeAll(decoder.Decode); err == nil {
			return values, nil
		}
	}
	return decodeAll(yaml.NewDecoder(strings.NewReader(text)).Decode)
}

func decodeAll(decode func(any) error) ([]any, error) {
	var values []any
	for {
		var value any
		if err := decode(&value); errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
}

// syntaxError moves the library's line number from the part to the file.
func syntaxError(file string, p part, err error) error {
	message, offset := strings.TrimPrefix(err.Error(), "yaml: "), 0
	if rest, ok := strings.CutPrefix(message, "line "); ok {
		number, rest, _ := strings.Cut(rest, ": ")
		if n, err := strconv.Atoi(number); err == nil {
			message, offset = rest, n-1
		}
	}
	if len(message) > 300 {
		message = strings.ToValidUTF8(message[:300], "") + "…"
	}
	if lines := strings.SplitN(p.text, "\n", offset+2); offset >= 0 && offset < len(lines) {
		if strings.HasPrefix(strings.TrimLeft(lines[offset], " "), "\t") {
			message += " (YAML is indented with spaces, not tabs)"
		} else {
			message += textfile.Hint(lines[max(offset-1, 0) : offset+1]...)
		}
	}
	if strings.Contains(message, "invalid map key") && strings.Contains(p.text, "{{") {
		message = "a mapping is used as a key (is this a template that has not been rendered?)"
	}
	return &Error{File: file, Line: p.line + offset, Message: "invalid YAML: " + message, Limit: strings.Contains(message, "max depth")}
}

// normalizer turns decoded YAML into JSON's types, within the limits.
type normalizer struct {
	budget int
	passed bool // a limit
}

func (n *normalizer) value(value any, depth int) (any, error) {
	n.budget--
	if s, ok := value.(string); ok {
		n.budget -= len(s)
	}
	n.passed = n.budget < 0 || depth > MaxDepth
	if n.budget < 0 {
		return nil, fmt.Errorf("the YAML's aliases expand to more than the limit of %d MiB", MaxBytes>>20)
	}
	if depth > MaxDepth {
		return nil, fmt.Errorf("the YAML is nested deeper than the limit of %d levels", MaxDepth)
	}
	switch v := value.(type) {
	case map[any]any:
		return normalMap(n, v, depth)
	case fields:
		return normalMap(n, v, depth)
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			var err error
			if list[i], err = n.value(item, depth+1); err != nil {
				return nil, err
			}
		}
		return list, nil
	default:
		return scalar(value)
	}
}

func normalMap[K comparable](n *normalizer, m map[K]any, depth int) (any, error) {
	out := make(fields, len(m))
	for key, item := range m {
		name := fmt.Sprint(key)
		if any(key) == nil {
			name = "null"
		}
		n.budget -= len(name)
		var err error
		if out[name], err = n.value(item, depth+1); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func scalar(value any) (any, error) {
	switch v := value.(type) {
	case nil, bool, string, int64:
		return v, nil
	case int:
		return int64(v), nil
	case uint64:
		return float64(v), nil
	case json.Number:
		if i, err := v.Int64(); err == nil {
			return i, nil
		}
		f, err := v.Float64()
		if err != nil {
			return nil, errors.New("a number is out of range")
		}
		return scalar(f)
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return nil, fmt.Errorf("%v is not a number that JSON can hold; quote it", v)
		}
		if v == math.Trunc(v) && math.Abs(v) < 1<<53 {
			return int64(v), nil
		}
		return v, nil
	default:
		return fmt.Sprint(v), nil
	}
}
