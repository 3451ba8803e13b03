package main

import (
	"os"
	"strings"
	"testing"
)

func TestEmbeddedAgentsAreCurrent(t *testing.T) {
	want, err := sourceDigest("../../../..")
	if err != nil {
		t.Fatal(err)
	}
	got, err := os.ReadFile("../sources.sha256")
	if err != nil {
		t.Fatal(err)
	}
	if strings.TrimSpace(string(got)) != strings.TrimSpace(want) {
		t.Error("the agent's source has changed: run `go generate ./internal/agent/binaries` and commit the result")
	}
}
