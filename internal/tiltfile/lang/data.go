package lang

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"

	"go.starlark.net/starlark"
)

// ToData converts v to the values that encoding/json marshals: nil, bool, int64,
// json.Number, float64, string, []any and map[string]any.
func ToData(v starlark.Value) (any, error) {
	if err := CheckPrintable(v); err != nil {
		return nil, err
	}
	return toData(v, nil)
}

func toData(v starlark.Value, open []starlark.Value) (any, error) {
	switch v := v.(type) {
	case nil, starlark.NoneType:
		return nil, nil
	case starlark.Bool:
		return bool(v), nil
	case starlark.String:
		return string(v), nil
	case starlark.Float:
		return float64(v), nil
	case starlark.Int:
		if n, ok := v.Int64(); ok {
			return n, nil
		}
		return json.Number(v.String()), nil
	case starlark.Tuple:
		return listToData(v, open)
	case *starlark.List, *starlark.Dict:
		if slices.Contains(open, v) {
			return nil, errContainsItself
		}
		if dict, ok := v.(*starlark.Dict); ok {
			return dictToData(dict, append(open, v))
		}
		return listToData(children(v), append(open, v))
	}
	return nil, fmt.Errorf("unsupported type %s; want None, bool, int, float, string, list or dict", v.Type())
}

func listToData(items, open []starlark.Value) (_ []any, err error) {
	list := make([]any, len(items))
	for i, item := range items {
		if list[i], err = toData(item, open); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func dictToData(dict *starlark.Dict, open []starlark.Value) (_ map[string]any, err error) {
	object := make(map[string]any, dict.Len())
	for key, value := range dict.Entries() {
		name, ok := key.(starlark.String)
		if !ok {
			return nil, fmt.Errorf("only string keys are supported; found %s %s", key.Type(), key)
		}
		if object[string(name)], err = toData(value, open); err != nil {
			return nil, err
		}
	}
	return object, nil
}

// FromData converts decoded JSON to Starlark values. Dicts are sorted by key,
// and a whole number is an int however it was written.
func FromData(data any) starlark.Value {
	switch data := data.(type) {
	case bool:
		return starlark.Bool(data)
	case string:
		return starlark.String(data)
	case int64:
		return starlark.MakeInt64(data)
	case float64:
		if data == math.Trunc(data) && math.Abs(data) < math.MaxInt64 {
			return starlark.MakeInt64(int64(data))
		}
		return starlark.Float(data)
	case json.Number:
		if n, ok := new(big.Int).SetString(string(data), 10); ok {
			return starlark.MakeBigInt(n)
		}
		f, _ := data.Float64() // out of range gives an infinity, which is the best there is
		return FromData(f)
	case []any:
		items := make([]starlark.Value, len(data))
		for i, item := range data {
			items[i] = FromData(item)
		}
		return starlark.NewList(items)
	case map[string]any:
		dict := starlark.NewDict(len(data))
		for _, key := range slices.Sorted(maps.Keys(data)) {
			_ = dict.SetKey(starlark.String(key), FromData(data[key])) // a new dict takes any string
		}
		return dict
	}
	return starlark.None
}
