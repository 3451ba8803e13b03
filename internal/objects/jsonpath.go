package objects

import (
	"fmt"
	"strings"
	"sync"

	"k8s.io/client-go/util/jsonpath"
)

// Path is a JSONPath to fields of an object.
type Path struct {
	mu     sync.Mutex // the library keeps state while it evaluates
	parsed *jsonpath.JSONPath
}

// ParsePath accepts {.a.b}, and the same without the braces or the first dot.
func ParsePath(text string) (*Path, error) {
	inner := strings.TrimSuffix(strings.TrimPrefix(text, "{"), "}")
	if inner == "" {
		return nil, fmt.Errorf("the JSONPath %q is empty", text)
	}
	parsed := jsonpath.New("").AllowMissingKeys(true)
	if err := parsed.Parse("{." + strings.TrimPrefix(inner, ".") + "}"); err != nil {
		return nil, fmt.Errorf("the JSONPath %q: %w", text, err)
	}
	return &Path{parsed: parsed}, nil
}

// Values returns the JSON values that the path leads to, but for nulls.
func (p *Path) Values(obj *Object) (values []any, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	results, err := p.parsed.FindResults(obj.Object)
	if err != nil {
		return nil, err
	}
	for _, result := range results {
		for _, value := range result {
			if value.IsValid() && value.Interface() != nil {
				values = append(values, value.Interface())
			}
		}
	}
	return values, nil
}
