// Package integration tests the built binary as users run it.
package integration

import (
	"os"
	"testing"

	"github.com/joust-dev/joust/integration/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
