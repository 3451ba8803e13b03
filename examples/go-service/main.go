// Command go-service greets, and serves the files in static/.
package main

import (
	"fmt"
	"log"
	"net/http"
)

const greeting = "Hello"

func main() {
	http.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, greeting) })
	http.Handle("GET /", http.FileServer(http.Dir("static")))
	log.Printf("saying %q on port 8000", greeting)
	log.Fatal(http.ListenAndServe(":8000", nil))
}
