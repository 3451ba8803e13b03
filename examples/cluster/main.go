// Command whereami answers with the pod and the node that it runs on.
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
)

func main() {
	http.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		// A load balancer spreads connections, so a browser must not keep one.
		w.Header().Set("Connection", "close")
		fmt.Fprintf(w, "Hello from %s on %s\n", os.Getenv("HOSTNAME"), os.Getenv("NODE"))
	})
	log.Fatal(http.ListenAndServe(":8000", nil))
}
