//go:build !linux

package process

import (
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// UsageByGroup returns the usage of each process group, by its leader's id. It needs ps.
func UsageByGroup() (map[int]Usage, error) {
	table, err := exec.Command("ps", "-A", "-o", "pgid=", "-o", "rss=", "-o", "time=").Output()
	if err != nil {
		return nil, fmt.Errorf("run ps: %w", err)
	}
	groups := map[int]Usage{}
	for row := range strings.Lines(string(table)) {
		var group int
		var kib, minutes int64
		var seconds float64
		if _, err := fmt.Sscanf(strings.TrimSpace(row), "%d %d %d:%f", &group, &kib, &minutes, &seconds); err != nil {
			continue
		}
		usage := groups[group]
		usage.CPU += time.Duration(minutes)*time.Minute + time.Duration(seconds*float64(time.Second))
		usage.Memory += kib << 10
		groups[group] = usage
	}
	return groups, nil
}
