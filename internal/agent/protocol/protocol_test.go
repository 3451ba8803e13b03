package protocol

import (
	"bytes"
	"errors"
	"io"
	"testing"
)

// FuzzRead checks that any bytes are either frames that encode back to themselves, or an error that is not a clean end.
func FuzzRead(f *testing.F) {
	var update bytes.Buffer
	_ = SendJSON(&update, Write, Entry{Root: []byte("/app"), Path: []byte("a"), Mode: 0o644})
	_ = Send(&update, Data, []byte("content"))
	_ = Send(&update, Commit, nil)
	for cut := 0; cut <= update.Len(); cut += 3 {
		f.Add(update.Bytes()[:cut])
	}
	f.Add(update.Bytes())
	f.Add([]byte("OCI runtime exec failed"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		var again bytes.Buffer
		for reader := bytes.NewReader(stream); ; {
			frame, err := Read(reader)
			if err != nil {
				if whole := bytes.Equal(again.Bytes(), stream); errors.Is(err, io.EOF) != whole || !bytes.HasPrefix(stream, again.Bytes()) {
					t.Fatalf("%q gave %q and %v", stream, again.Bytes(), err)
				}
				return
			}
			_ = frame.Decode(new(Entry))
			if err := Send(&again, frame.Type, frame.Payload); err != nil {
				t.Fatal(err)
			}
		}
	})
}
