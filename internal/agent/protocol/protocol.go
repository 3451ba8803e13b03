// Package protocol is what joust and its agent say over the agent's standard input and output.
//
// The agent says Hello. Then, for each update, joust sends any number of
// operations and a Commit without waiting, and the agent ends its reply with
// Done. After an operation has failed, the rest of that update is skipped.
package protocol

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
)

// Version is the payload of Hello. Any change to this package raises it.
const Version = "joust-agent 2"

// MaxPayload bounds a frame. Files travel in smaller pieces.
const MaxPayload = 1 << 20

// Type is a frame's first byte. Its length follows in four, big-endian.
type Type byte

// From joust to the agent.
const (
	Write   Type = 'w' // an Entry; a file's Data frames follow, then an empty one
	Data    Type = 'd'
	Remove  Type = 'r' // an Entry
	Run     Type = 'x' // a list of arguments
	Restart Type = 's'
	Commit  Type = 'c'
)

// From the agent to joust.
const (
	Hello   Type = 'H'
	Alive   Type = 'A' // each second of an update
	Running Type = 'X' // the next Run has begun
	Output  Type = 'O'
	Done    Type = 'D' // a Result
)

// Entry is a file, folder or symbolic link. Names are bytes because they need not be UTF-8.
type Entry struct {
	// Root is an absolute folder. Nothing outside it is touched, whatever Path and links say.
	Root []byte
	// Path is relative to Root, with forward slashes. "." is Root itself.
	Path []byte
	Mode fs.FileMode
	Link []byte
	// KeepFolder has a Remove leave a folder, or a link to one, alone.
	KeepFolder bool `json:",omitempty"`
}

// Result ends an update. The zero value is success.
type Result struct {
	Failed  Type // of the operation that failed
	Message string
}

// Frame is one message.
type Frame struct {
	Type    Type
	Payload []byte
}

// Decode reads a JSON payload.
func (f Frame) Decode(value any) error {
	if err := json.Unmarshal(f.Payload, value); err != nil {
		return fmt.Errorf("malformed %q frame: %w", f.Type, err)
	}
	return nil
}

// Read returns io.EOF only between frames.
func Read(r io.Reader) (Frame, error) {
	var header [5]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return Frame{}, err
	}
	length := binary.BigEndian.Uint32(header[1:])
	if length > MaxPayload {
		return Frame{}, fmt.Errorf("not the agent's protocol: %q", header)
	}
	f := Frame{Type(header[0]), make([]byte, length)}
	_, err := io.ReadFull(r, f.Payload)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return f, err
}

// Send writes one frame in one call.
func Send(w io.Writer, t Type, payload []byte) error {
	if len(payload) > MaxPayload {
		return fmt.Errorf("a %q frame of %d bytes is over the limit", t, len(payload))
	}
	frame := binary.BigEndian.AppendUint32(append(make([]byte, 0, 5+len(payload)), byte(t)), uint32(len(payload)))
	_, err := w.Write(append(frame, payload...))
	return err
}

// SendJSON is Send with an encoded value.
func SendJSON(w io.Writer, t Type, value any) error {
	payload, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return Send(w, t, payload)
}
