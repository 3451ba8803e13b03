// Command joust builds, deploys and watches the services of a project.
package main

import (
	"os"

	"github.com/joust-dev/joust/internal/cli"
	_ "github.com/joust-dev/joust/internal/quickstart" // spares every command two collections
)

func main() { os.Exit(cli.Main(os.Args)) }
