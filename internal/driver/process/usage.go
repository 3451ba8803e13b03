package process

import "time"

// Usage is what the processes of a group consume.
type Usage struct {
	// CPU is their processor time so far.
	CPU time.Duration
	// Memory is their resident size in bytes.
	Memory int64
}
