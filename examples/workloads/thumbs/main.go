// Command thumbs draws a picture for each item.
package main

import (
	"fmt"
	"hash/crc32"
	"log"
	"net/http"
	"os"
)

func main() {
	log.Print("awake")
	http.HandleFunc("GET /thumb/{item}", func(w http.ResponseWriter, r *http.Request) {
		hue := crc32.ChecksumIEEE([]byte(r.PathValue("item"))) % 360
		w.Header().Set("Content-Type", "image/svg+xml")
		fmt.Fprintf(w, `<svg xmlns="http://www.w3.org/2000/svg" width="48" height="48"><circle cx="24" cy="24" r="22" fill="hsl(%d,70%%,55%%)"/></svg>`, hue)
	})
	log.Fatal(http.ListenAndServe("localhost:"+os.Getenv("PORT"), nil))
}
