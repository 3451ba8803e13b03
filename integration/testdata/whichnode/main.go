// Command whichnode answers with the name of its node: over HTTP on port 80, where /call?url= asks
// another server instead, after the first line of a TCP connection on port 81, and over UDP on port 82.
package main

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"time"
)

var node = os.Getenv("NODE")

func main() {
	go echoLines()
	go answerDatagrams()
	http.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, node) })
	http.HandleFunc("/call", func(w http.ResponseWriter, r *http.Request) {
		reply, err := (&http.Client{Timeout: 3 * time.Second}).Get(r.FormValue("url"))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer func() { _ = reply.Body.Close() }()
		fmt.Fprint(w, node, " called ")
		_, _ = io.Copy(w, reply.Body)
	})
	fmt.Println("serving on", node)
	log.Fatal(http.ListenAndServe(":80", nil))
}

func echoLines() {
	listener, err := net.Listen("tcp", ":81")
	for err == nil {
		var conn net.Conn
		if conn, err = listener.Accept(); err == nil {
			go func() {
				defer conn.Close()
				for lines := bufio.NewScanner(conn); lines.Scan(); {
					fmt.Fprintln(conn, lines.Text())
				}
			}()
		}
	}
	log.Fatal(err)
}

func answerDatagrams() {
	conn, err := net.ListenPacket("udp", ":82")
	for buffer := make([]byte, 100); err == nil; {
		var client net.Addr
		if _, client, err = conn.ReadFrom(buffer); err == nil {
			_, _ = conn.WriteTo([]byte(node), client)
		}
	}
	log.Fatal(err)
}
