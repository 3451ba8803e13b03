package protocol

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"reflect"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/joust-dev/joust/internal/proptest"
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

// Frames arrive as they were sent, in pieces of any size, and a stream that is cut inside one is no clean end.
func framesSurvive(t *rapid.T) {
	var stream bytes.Buffer
	var sent []Entry
	ends := map[int]bool{0: true}
	for range rapid.IntRange(0, 5).Draw(t, "frames") {
		name := rapid.SliceOfN(rapid.Byte(), 1, 20)
		entry := Entry{Root: name.Draw(t, "root"), Path: name.Draw(t, "path"), Link: name.Draw(t, "link"), Mode: fs.FileMode(rapid.Uint32().Draw(t, "mode"))}
		if err := SendJSON(&stream, Write, entry); err != nil {
			t.Fatal(err)
		}
		sent, ends[stream.Len()] = append(sent, entry), true
	}
	cut := stream.Len() - rapid.IntRange(0, stream.Len()).Draw(t, "lost")
	reader := iotest.OneByteReader(bytes.NewReader(stream.Bytes()[:cut]))
	for i := 0; ; i++ {
		frame, err := Read(reader)
		if err != nil {
			if errors.Is(err, io.EOF) != ends[cut] || cut == stream.Len() && i != len(sent) {
				t.Fatalf("after %d frames of a stream cut at %d: %v", i, cut, err)
			}
			return
		}
		var got Entry
		if err := frame.Decode(&got); err != nil || frame.Type != Write || !reflect.DeepEqual(got, sent[i]) {
			t.Fatalf("sent %v, got %v: %v", sent[i], got, err)
		}
	}
}

func TestFramesSurvive(t *testing.T) { rapid.Check(t, framesSurvive) }
func FuzzFramesSurvive(f *testing.F) { proptest.Fuzz(f, framesSurvive) }
