package workload

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Metrics merges replicas' pages in Prometheus's text format. The zero value is empty.
type Metrics struct {
	order    []string
	families map[string]*family
}

// family is the lines of one metric, which the format wants together.
type family struct{ comments, samples []string }

// Add takes in one page. It labels each sample with its replica, and leaves out names that match drop.
func (m *Metrics) Add(page, replica string, drop []*regexp.Regexp) {
	declared := ""
	for line := range strings.Lines(page) {
		line = strings.TrimSpace(line)
		words := strings.Fields(line)
		isComment := strings.HasPrefix(line, "#")
		var name string
		switch end := strings.IndexAny(line, "{ \t"); {
		case isComment && len(words) >= 3 && (words[1] == "HELP" || words[1] == "TYPE"):
			name, declared = words[2], words[2]
		case isComment || end <= 0:
			continue
		default:
			name = line[:end]
		}
		if slices.ContainsFunc(drop, func(re *regexp.Regexp) bool { return re.MatchString(name) }) {
			continue
		}
		owner := name
		if declared != "" && strings.HasPrefix(name, declared+"_") {
			owner = declared // a histogram's buckets, say
		}
		f := m.family(owner)
		if !isComment {
			f.samples = append(f.samples, name+withLabel(line[len(name):], replica))
		} else if !slices.ContainsFunc(f.comments, func(c string) bool { return strings.Fields(c)[1] == words[1] }) {
			f.comments = append(f.comments, line)
		}
	}
}

func (m *Metrics) family(name string) *family {
	if m.families == nil {
		m.families = map[string]*family{}
	}
	if m.families[name] == nil {
		m.families[name], m.order = &family{}, append(m.order, name)
	}
	return m.families[name]
}

// withLabel adds the replica label to what follows a sample's name.
func withLabel(rest, replica string) string {
	label := "{replica=" + strconv.Quote(replica)
	labels, has := strings.CutPrefix(strings.TrimLeft(rest, " \t"), "{")
	switch {
	case !has:
		return label + "}" + rest
	case strings.HasPrefix(labels, "}"):
		return label + labels
	}
	// Prometheus renames a label of the target's own in the same way.
	return label + strings.Replace(","+labels, `,replica="`, `,exported_replica="`, 1)
}

func (m *Metrics) String() string {
	var page strings.Builder
	for _, name := range m.order {
		for _, line := range slices.Concat(m.families[name].comments, m.families[name].samples) {
			page.WriteString(line + "\n")
		}
	}
	return page.String()
}
