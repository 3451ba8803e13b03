// Command workload is the program that the workload tests run, as a process and in pods.
//
// One copy is the gate: it keeps flags and notes. The others ask it before they go on,
// so a test decides the order of events and never has to time them.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gorilla/websocket"
)

var host = os.Getenv("HOSTNAME")

func main() {
	switch {
	case os.Getenv("CRASH") != "":
		log.Fatal("crashing as told")
	case len(os.Args) == 3 && os.Args[1] == "note":
		ask("note", host, os.Args[2])
	case len(os.Args) == 2 && os.Args[1] == "job":
		go func() { awaitTerm(); os.Exit(143) }()
		ask("note", os.Getenv("CPLN_WORKLOAD"), host)
		ask("wait", os.Getenv("CPLN_WORKLOAD"), "")
		code, _ := strconv.Atoi(os.Getenv("EXIT"))
		os.Exit(code)
	default:
		serve()
	}
}

func awaitTerm() {
	term := make(chan os.Signal, 1)
	signal.Notify(term, syscall.SIGTERM)
	<-term
}

// ask keeps trying, as a new pod's name lookups may fail at first.
func ask(verb, key, text string) string {
	for ; ; time.Sleep(100 * time.Millisecond) {
		if status, body := get(os.Getenv("GATE") + "/gate/" + verb + "?" + url.Values{"key": {key}, "text": {text}}.Encode()); status == http.StatusOK {
			return body
		}
	}
}

func get(address string) (status int, body string) {
	resp, err := http.Get(address)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = resp.Body.Close() }()
	text, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(text)
}

// board is the gate's memory, and each server's own.
type board struct {
	mu    sync.Mutex
	notes map[string][]string
}

func (b *board) do(verb, key, text string) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch verb {
	case "note":
		b.notes[key] = append(b.notes[key], text)
	case "set":
		b.notes["flag "+key] = []string{"set"}
	case "unset":
		delete(b.notes, "flag "+key)
	case "flag", "wait":
		return b.notes["flag "+key]
	}
	return b.notes[key]
}

func serve() {
	log.Printf("%s starts; the password is %s.", host, os.Getenv("PASSWORD"))
	own := &board{notes: map[string][]string{}}
	server := &http.Server{Addr: listenAddress("PORT"), Handler: routes(own), Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	if os.Getenv("PORT_5353") != "" {
		go echoDatagrams(own)
	}
	go func() {
		if err := server.ListenAndServe(); err != http.ErrServerClosed {
			log.Fatal(err)
		}
	}()
	awaitTerm()
	if os.Getenv("ABRUPT") != "" {
		return
	}
	if os.Getenv("NOTE_TERM") != "" {
		ask("note", host, "SIGTERM")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_ = server.Shutdown(ctx)
}

func listenAddress(variable string) string {
	if os.Getenv("IN_POD") != "" {
		return ":" + os.Getenv(variable)
	}
	return "127.0.0.1:" + os.Getenv(variable)
}

func echoDatagrams(own *board) {
	socket, err := net.ListenPacket("udp", listenAddress("PORT_5353"))
	for buf := make([]byte, 1500); err == nil; {
		var n int
		var from net.Addr
		if n, from, err = socket.ReadFrom(buf); err == nil {
			own.do("note", "udp", string(buf[:n]))
			_, _ = socket.WriteTo(buf[:n], from)
		}
	}
	log.Fatal(err)
}

func routes(own *board) http.Handler {
	mux := http.NewServeMux()
	page := func(pattern string, answer func(r *http.Request, key string) (healthy bool, body any)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			healthy, body := answer(r, r.FormValue("key"))
			if !healthy {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			_, _ = fmt.Fprint(w, body)
		})
	}
	started := time.Now().UnixNano()
	var holding, peak atomic.Int32
	var sick atomic.Bool
	page("/gate/{verb}", func(r *http.Request, key string) (bool, any) {
		for ; ; time.Sleep(20 * time.Millisecond) {
			if found := own.do(r.PathValue("verb"), key, r.FormValue("text")); r.PathValue("verb") != "wait" || found != nil || r.Context().Err() != nil {
				return true, strings.Join(found, " ")
			}
		}
	})
	page("/identity", func(*http.Request, string) (bool, any) { return true, fmt.Sprint(host, " ", started) })
	page("/env", func(_ *http.Request, key string) (bool, any) { return true, os.Getenv(key) })
	page("/header", func(r *http.Request, key string) (bool, any) { return true, strings.Join(r.Header.Values(key), "|") })
	page("/protocol", func(r *http.Request, _ string) (bool, any) { return true, r.Proto })
	page("/metrics", func(*http.Request, string) (bool, any) { return true, "kept_total 1\ndropped_total 2\n" })
	page("/flaky", func(_ *http.Request, key string) (bool, any) { return len(own.do("note", key, "try")) > 2, "flaky" })
	page("/live", func(*http.Request, string) (bool, any) { return !sick.Load(), "" })
	page("/sicken", func(*http.Request, string) (bool, any) { sick.Store(true); return true, host })
	page("/ready", func(*http.Request, string) (bool, any) {
		ask("note", "probed "+host, "once")
		return ask("flag", "unready "+host, "") == "", ""
	})
	page("/hold", func(_ *http.Request, key string) (bool, any) {
		if now := holding.Add(1); now > peak.Load() {
			peak.Store(now)
		}
		defer holding.Add(-1)
		ask("note", key, host)
		ask("wait", key, "")
		return true, peak.Load()
	})
	page("/call", func(_ *http.Request, key string) (bool, any) {
		status, _ := get(os.Getenv(key) + "/identity")
		return true, status
	})
	page("/file", func(r *http.Request, key string) (bool, any) {
		file := filepath.Join(os.Getenv(key), r.FormValue("name"))
		if text := r.FormValue("text"); text != "" {
			return true, os.WriteFile(file, []byte(text), 0o644)
		}
		text, _ := os.ReadFile(file)
		return true, string(text)
	})
	mux.HandleFunc("/events", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, "first\n")
		_ = http.NewResponseController(w).Flush()
		ask("wait", r.FormValue("key"), "")
		_, _ = io.WriteString(w, "second\n")
	})
	mux.HandleFunc("/socket", func(w http.ResponseWriter, r *http.Request) {
		socket, err := new(websocket.Upgrader).Upgrade(w, r, nil)
		for err == nil {
			var message []byte
			if _, message, err = socket.ReadMessage(); err == nil {
				err = socket.WriteMessage(websocket.TextMessage, message)
			}
		}
	})
	return mux
}
