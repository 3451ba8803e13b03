// Command shop serves the front page.
package main

import (
	"encoding/json"
	"html/template"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
)

var page = template.Must(template.New("").Parse(`<!doctype html>
<title>Shop</title>
<body style="font-family: sans-serif; margin: 3em">
<h1>The little shop</h1>
{{range .Items}}<p><img src="/thumb/{{.}}" alt="" align="middle"> {{.}}</p>{{end}}
<p>Served by {{.Replica}}. Reload to meet the other replica.</p>`))

func main() {
	thumbs, err := url.Parse(os.Getenv("THUMBS"))
	if err != nil {
		log.Fatal(err)
	}
	http.Handle("GET /thumb/", httputil.NewSingleHostReverseProxy(thumbs))
	http.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		items, err := catalog()
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		log.Printf("showing %d items", len(items))
		_ = page.Execute(w, map[string]any{"Items": items, "Replica": os.Getenv("HOSTNAME")})
	})
	log.Fatal(http.ListenAndServe("localhost:"+os.Getenv("PORT"), nil))
}

func catalog() (items []string, err error) {
	resp, err := http.Get(os.Getenv("CATALOG"))
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	err = json.NewDecoder(resp.Body).Decode(&items)
	return items, err
}
