// Command report counts the catalog once, and exits.
package main

import (
	"encoding/json"
	"log"
	"net/http"
	"os"
)

func main() {
	resp, err := http.Get(os.Getenv("CATALOG"))
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	var items []string
	if err := json.NewDecoder(resp.Body).Decode(&items); err != nil {
		log.Fatal(err)
	}
	log.Printf("the catalog has %d items", len(items))
}
