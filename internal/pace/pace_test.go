package pace

import (
	"context"
	"testing"
	"time"
)

func TestSleepSaysWhyItEnded(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	if !Sleep(ctx, 0) {
		t.Error("a sleep that ran out was reported as cut short")
	}
	cancel()
	if Sleep(ctx, time.Hour) {
		t.Error("a sleep that was cut short was reported as run out")
	}
}

func TestSignalsMerge(t *testing.T) {
	wake := make(chan struct{}, 1)
	Signal(wake)
	Signal(wake)
	if len(wake) != 1 {
		t.Errorf("the channel holds %d tokens, want 1", len(wake))
	}
}
