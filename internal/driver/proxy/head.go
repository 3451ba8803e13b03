package proxy

import (
	"bufio"
	"bytes"
	"errors"
	"net/http"

	"golang.org/x/net/http/httpguts"
)

const (
	// maxLeanBody fits in a socket's buffer, so sending it never waits for the replica.
	maxLeanBody = 32 << 10
	eventStream = "text/event-stream"
)

var errBadResponse = errors.New("its reply is not valid HTTP/1; if it speaks another protocol, declare that on its port")

// peekHead returns, unconsumed, everything up to and including the first empty line.
func peekHead(in *bufio.Reader) ([]byte, error) {
	for scanned := 0; ; {
		if _, err := in.Peek(scanned + 1); err != nil {
			return nil, err
		}
		buf, _ := in.Peek(in.Buffered())
		if buf[0] < 'A' || buf[0] > 'Z' {
			return buf, nil // not HTTP: let the parser say so, rather than wait
		}
		for at := max(scanned-2, 0); ; {
			i := bytes.IndexByte(buf[at:], '\n')
			if i < 0 {
				break
			}
			at += i + 1
			if rest := buf[at:]; len(rest) > 0 && rest[0] == '\n' {
				return buf[:at+1], nil
			} else if len(rest) > 1 && rest[0] == '\r' && rest[1] == '\n' {
				return buf[:at+2], nil
			}
		}
		scanned = len(buf)
	}
}

// cutLine splits off the first line, without its ending.
func cutLine(text []byte) (line, rest []byte) {
	i := bytes.IndexByte(text, '\n')
	switch {
	case i < 0:
		return text, nil
	case i > 0 && text[i-1] == '\r':
		return text[:i-1], text[i+1:]
	}
	return text[:i], text[i+1:]
}

// cutField splits a header line, and reports whether it is well formed.
func cutField(line []byte) (name, value []byte, ok bool) {
	colon := 0
	for colon < len(line) && httpguts.IsTokenRune(rune(line[colon])) {
		colon++
	}
	if colon == 0 || colon == len(line) || line[colon] != ':' {
		return nil, nil, false
	}
	return line[:colon], bytes.TrimSpace(line[colon+1:]), !hasControl(line[colon:])
}

func hasControl(text []byte) bool {
	for _, b := range text {
		if b < ' ' && b != '\t' || b == 0x7f {
			return true
		}
	}
	return false
}

// is compares ASCII text with a word, ignoring case.
func is(text []byte, word string) bool {
	return len(text) == len(word) && bytes.EqualFold(text, []byte(word))
}

func startsWith(text []byte, word string) bool {
	return len(text) >= len(word) && is(text[:len(word)], word)
}

// parseSize reads digits in base 10 or 16, or returns -1.
func parseSize(digits []byte, base int64) int64 {
	if len(digits) == 0 || len(digits) > 15 {
		return -1
	}
	var n int64
	for _, b := range digits {
		switch lower := b | 0x20; {
		case '0' <= b && b <= '9':
			n = n*base + int64(b-'0')
		case base == 16 && 'a' <= lower && lower <= 'f':
			n = n*base + int64(lower-'a') + 10
		default:
			return -1
		}
	}
	return n
}

func appendLine(out, line []byte) []byte { return append(append(out, line...), '\r', '\n') }

// isHopByHop reports whether a header is for one connection only, and of no use to the lean path.
func isHopByHop(name []byte) bool {
	return is(name, "Keep-Alive") || is(name, "Proxy-Connection") || is(name, "Proxy-Authorization") || is(name, "Proxy-Authenticate")
}

// dropNamed removes from head[from:] the fields that Connection headers name, but never the framing.
func dropNamed(head []byte, from int, connection []string) []byte {
	kept := head[:from]
	for line := range bytes.Lines(head[from:]) {
		name, _, _ := bytes.Cut(line, []byte(":"))
		if is(name, "Transfer-Encoding") || !httpguts.HeaderValuesContainsToken(connection, string(name)) {
			kept = append(kept, line...)
		}
	}
	return kept
}

// request is what the lean path needs to know of one.
type request struct {
	bodySize                 int
	isHead, idempotent, last bool
}

// rewriteRequest appends the head to send to a replica. It accepts only plain,
// well-formed HTTP/1.1; net/http judges everything else.
func rewriteRequest(out, head []byte, client string) (_ []byte, req request, ok bool) {
	line, rest := cutLine(head)
	method, target, _ := bytes.Cut(line, []byte(" "))
	target, ok = bytes.CutSuffix(target, []byte(" HTTP/1.1"))
	if !ok || len(target) == 0 || target[0] != '/' || bytes.ContainsAny(target, " \t") || hasControl(target) {
		return out, req, false
	}
	switch string(method) {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodPut, http.MethodDelete:
		req.idempotent, req.isHead = true, string(method) == http.MethodHead
	case http.MethodPost, http.MethodPatch:
	default:
		return out, req, false
	}
	out = appendLine(out, line)
	hosts, lengths := 0, 0
	for line, rest = cutLine(rest); len(line) > 0; line, rest = cutLine(rest) {
		name, value, ok := cutField(line)
		switch {
		case !ok:
			return out, req, false
		case is(name, "Host"):
			if hosts++; startsWith(value, replicaHostPrefix) {
				return out, req, false
			}
		case is(name, "Content-Length"):
			size := parseSize(value, 10)
			if lengths++; size < 0 || size > maxLeanBody {
				return out, req, false
			}
			req.bodySize = int(size)
		case is(name, "Connection"):
			if req.last = req.last || is(value, "close"); !req.last && !is(value, "keep-alive") {
				return out, req, false
			}
			continue
		case isHopByHop(name):
			continue
		case is(name, "Transfer-Encoding"), is(name, "Upgrade"), is(name, "Expect"), is(name, "TE"),
			is(name, "X-Forwarded-For"), is(name, ClientIPHeader):
			return out, req, false
		}
		out = appendLine(out, line)
	}
	out = append(append(append(out, "X-Forwarded-For: "...), client...), "\r\n\r\n"...)
	return out, req, hosts == 1 && lengths <= 1
}

// response is what the lean path needs to know of one.
type response struct {
	status int
	// bodySize is -1 if the body is chunked or ends with the connection.
	bodySize              int64
	chunked, events, last bool
}

// rewriteResponse appends the head to send to the client, without its empty line.
func rewriteResponse(out, head []byte) (_ []byte, resp response, err error) {
	line, rest := cutLine(head)
	const version = len("HTTP/1.1")
	if len(line) < version+4 || !startsWith(line, "HTTP/1.") || line[version] != ' ' || hasControl(line) {
		return out, resp, errBadResponse
	}
	resp = response{status: int(parseSize(line[version+1:version+4], 10)), bodySize: -1, last: line[version-1] == '0'}
	out = appendLine(append(out, "HTTP/1.1"...), line[version:])
	var lengthLine []byte
	var options []string
	fieldsAt := len(out)
	for line, rest = cutLine(rest); len(line) > 0; line, rest = cutLine(rest) {
		name, value, ok := cutField(line)
		switch {
		case !ok:
			return out, resp, errBadResponse
		case is(name, "Content-Length"):
			size := parseSize(value, 10)
			if size < 0 || lengthLine != nil && size != resp.bodySize {
				return out, resp, errBadResponse
			}
			resp.bodySize, lengthLine = size, line
			continue
		case is(name, "Transfer-Encoding"):
			if resp.chunked = is(value, "chunked"); !resp.chunked {
				return out, resp, errBadResponse
			}
		case is(name, "Content-Type"):
			resp.events = startsWith(value, eventStream)
		case is(name, "Connection"):
			if !is(value, "keep-alive") {
				resp.last, options = true, append(options, string(value))
			}
			continue
		case isHopByHop(name), is(name, "Upgrade"):
			continue
		}
		out = appendLine(out, line)
	}
	if options != nil {
		out = dropNamed(out, fieldsAt, options)
	}
	if resp.chunked {
		resp.bodySize = -1
	} else if lengthLine != nil {
		out = appendLine(out, lengthLine)
	}
	if resp.status < 100 || resp.status == http.StatusSwitchingProtocols {
		return out, resp, errBadResponse
	}
	return out, resp, nil
}
