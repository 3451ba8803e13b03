package termtext

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
)

// The keys under which common logging libraries put the main parts of a record.
var (
	levelKeys   = []string{"level", "lvl", "severity", "levelname", "log.level"}
	messageKeys = []string{"msg", "message", "event"}
	timeKeys    = []string{"time", "ts", "timestamp", "@timestamp"}
)

type jsonField struct {
	key   string
	value json.RawMessage
}

// ReadableJSON turns a line that is one JSON object into "LEVEL message
// key=value ...", with the record's own time last. No field is left out.
// It reports false for any other line.
func ReadableJSON(line string) ([]Segment, bool) {
	fields := objectFields(strings.TrimSpace(line))
	if len(fields) == 0 {
		return nil, false
	}
	var out []Segment
	if f, ok := take(&fields, levelKeys); ok {
		name := levelName(f.text())
		out = append(out, Segment{name, levelStyle(name)}, Segment{Text: strings.Repeat(" ", max(1, 6-len(name)))})
	}
	if f, ok := take(&fields, messageKeys); ok {
		out = append(append(out, Parse(f.text())...), Segment{Text: "  "})
	}
	stamp, hasStamp := take(&fields, timeKeys)
	for _, f := range fields {
		out = append(out, Segment{Plain(f.key) + "=", Style{Fg: Cyan}}, Segment{Text: f.quoted()}, Segment{Text: " "})
	}
	if hasStamp {
		return append(out, Segment{Plain(stamp.key) + "=" + stamp.quoted(), Style{Attrs: Dim}}), true
	}
	return out[:len(out)-1], true
}

// objectFields returns the fields of a JSON object in their written order.
func objectFields(text string) []jsonField {
	if !strings.HasPrefix(text, "{") || !strings.HasSuffix(text, "}") {
		return nil
	}
	dec := json.NewDecoder(strings.NewReader(text))
	if _, err := dec.Token(); err != nil {
		return nil
	}
	var fields []jsonField
	for dec.More() {
		token, err := dec.Token()
		key, isKey := token.(string)
		var value json.RawMessage
		if err != nil || !isKey || dec.Decode(&value) != nil {
			return nil
		}
		fields = append(fields, jsonField{key, value})
	}
	if _, err := dec.Token(); err != nil || dec.InputOffset() != int64(len(text)) {
		return nil
	}
	return fields
}

// take removes and returns the first scalar field that has one of keys.
func take(fields *[]jsonField, keys []string) (jsonField, bool) {
	for i, f := range *fields {
		if slices.Contains(keys, strings.ToLower(f.key)) && f.value[0] != '{' && f.value[0] != '[' {
			*fields = slices.Delete(*fields, i, i+1)
			return f, true
		}
	}
	return jsonField{}, false
}

// text returns a string's contents, or any other value as compact JSON.
func (f jsonField) text() string {
	var s string
	if f.value[0] == '"' && json.Unmarshal(f.value, &s) == nil {
		return s
	}
	var compact bytes.Buffer
	if json.Compact(&compact, f.value) != nil {
		return string(f.value)
	}
	return compact.String()
}

// quoted returns the value as safe text, in quotes if its end would be unclear.
func (f jsonField) quoted() string {
	s := f.text()
	if f.value[0] == '"' && (s == "" || strings.ContainsAny(s, " \t\"=") || !isClean(s)) {
		s = strconv.Quote(s)
	}
	return Plain(s)
}

// levelName spells out the numbers that pino and bunyan use for levels.
func levelName(level string) string {
	if n, err := strconv.Atoi(level); err == nil && n >= 10 && n <= 60 && n%10 == 0 {
		return [...]string{"TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL"}[n/10-1]
	}
	return strings.ToUpper(Plain(level))
}

func levelStyle(name string) Style {
	switch name {
	case "ERROR", "ERR", "FATAL", "PANIC", "DPANIC", "CRITICAL", "CRIT", "ALERT", "EMERGENCY":
		return Style{Fg: Red, Attrs: Bold}
	case "WARN", "WARNING":
		return Style{Fg: Yellow, Attrs: Bold}
	case "DEBUG", "TRACE":
		return Style{Attrs: Dim}
	}
	return Style{Fg: Green}
}
