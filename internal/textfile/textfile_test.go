package textfile

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"
)

func toUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestEveryFormGivesTheSameText(t *testing.T) {
	const clean = "name: é日本🙂\nnext\n"
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	for form, saved := range map[string]string{
		"clean":                 clean,
		"mark and CRLF":         "\ufeff" + crlf,
		"CR":                    strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16LE":              toUTF16("\ufeff"+crlf, binary.LittleEndian),
		"UTF-16BE":              toUTF16("\ufeff"+clean, binary.BigEndian),
		"UTF-16LE with no mark": toUTF16(crlf, binary.LittleEndian),
		"UTF-16BE with no mark": toUTF16(clean, binary.BigEndian),
	} {
		if got, err := Decode([]byte(saved)); err != nil || string(got) != clean {
			t.Errorf("%s: got %q, %v", form, got, err)
		}
	}
}

func TestReadRefusesAHugeFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "huge")
	if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, MaxSize+1)); err != nil {
		t.Fatal(err)
	}
	if _, err := Read(path); err == nil || !strings.Contains(err.Error(), "limit of 128 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestReadNamesTheFileAndTheCause(t *testing.T) {
	path := filepath.Join(t.TempDir(), "Tiltfile")
	if _, err := Read(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("missing file: %v", err)
	}
	for saved, cause := range map[string]string{"\xff\xfea": "UTF-16", "\xe9\x00a\x00": "NUL", "\xff\xfe\x00\x00a\x00\x00\x00": "UTF-32"} {
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Read(path); err == nil || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: %v", cause, err)
		}
	}
}
