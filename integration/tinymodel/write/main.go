// Command write prints the tiny model, for trying things out with no download.
package main

import (
	"log"
	"os"

	"github.com/joust-dev/joust/integration/tinymodel"
)

func main() {
	if _, err := os.Stdout.Write(tinymodel.New(0)); err != nil {
		log.Fatal(err)
	}
}
