package process

import (
	"bytes"
	"os"
	"strconv"
	"time"
)

// clockTick is the unit of times in /proc, on every architecture that Go runs on.
const clockTick = 10 * time.Millisecond

// UsageByGroup returns the usage of each process group, by its leader's id.
func UsageByGroup() (map[int]Usage, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	groups := map[int]Usage{}
	for _, entry := range entries {
		if _, err := strconv.Atoi(entry.Name()); err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		if len(fields) < 22 {
			continue // it has just ended
		}
		field := func(number int) int { // as proc(5) numbers them
			n, _ := strconv.Atoi(string(fields[number-3]))
			return n
		}
		usage := groups[field(5)]
		usage.CPU += time.Duration(field(14)+field(15)+field(16)+field(17)) * clockTick
		usage.Memory += int64(field(24)) * int64(os.Getpagesize())
		groups[field(5)] = usage
	}
	return groups, nil
}
