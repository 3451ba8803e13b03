// Package textfile reads text as editors save it: with a byte order mark, in
// UTF-16 or with CRLF or CR line ends. The result has LF, and no mark.
package textfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"unicode/utf16"
)

// MaxSize is the largest file that Read accepts.
const MaxSize = 128 << 20

// Read returns the decoded text of a file. Its errors are *fs.PathError.
func Read(path string) ([]byte, error) {
	data, err := ReadBytes(path)
	if err != nil {
		return nil, err
	}
	text, err := Decode(data)
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return text, nil
}

// ReadBytes returns a file as it is, if it is within MaxSize.
func ReadBytes(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	tooLarge := &fs.PathError{Op: "read", Path: path, Err: fmt.Errorf("the file is larger than the limit of %d MiB", MaxSize>>20)}
	var data bytes.Buffer
	if info, err := f.Stat(); err == nil && info.Size() > MaxSize {
		return nil, tooLarge
	} else if err == nil {
		data.Grow(int(info.Size()) + bytes.MinRead)
	}
	if _, err := data.ReadFrom(io.LimitReader(f, MaxSize+1)); err != nil {
		return nil, err
	}
	if data.Len() > MaxSize { // a device, or a file that grows
		return nil, tooLarge
	}
	return data.Bytes(), nil
}

// Decode drops a byte order mark, converts UTF-16 and turns CRLF or CR line ends into LF.
// Clean text is returned as it is, not copied.
func Decode(data []byte) ([]byte, error) {
	var err error
	switch {
	case hasPrefix(data, "\xef\xbb\xbf"):
		data = data[3:]
	case hasPrefix(data, "\xff\xfe\x00\x00"), hasPrefix(data, "\x00\x00\xfe\xff"):
		err = errors.New("the UTF-32 encoding is not supported; save the file as UTF-8")
	case hasPrefix(data, "\xff\xfe"):
		data, err = fromUTF16(data[2:], binary.LittleEndian)
	case hasPrefix(data, "\xfe\xff"):
		data, err = fromUTF16(data[2:], binary.BigEndian)
	case startsAsUTF16(data, binary.LittleEndian):
		data, err = fromUTF16(data, binary.LittleEndian)
	case startsAsUTF16(data, binary.BigEndian):
		data, err = fromUTF16(data, binary.BigEndian)
	}
	if err != nil {
		return nil, err
	}
	switch {
	case bytes.IndexByte(data, 0) >= 0:
		return nil, errors.New("it holds NUL bytes, so it is not text or its encoding is unknown; save the file as UTF-8")
	case bytes.Contains(data, []byte("\r\n")):
		data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	case endsLinesWithCR(data):
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	return data, nil
}

func hasPrefix(data []byte, prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) }

// startsAsUTF16 recognises UTF-16 that has no mark by two leading ASCII characters.
func startsAsUTF16(data []byte, order binary.ByteOrder) bool {
	ascii := func(unit uint16) bool { return unit >= '\t' && unit < 0x7f }
	return len(data) >= 4 && len(data)%2 == 0 && ascii(order.Uint16(data)) && ascii(order.Uint16(data[2:]))
}

func fromUTF16(data []byte, order binary.ByteOrder) ([]byte, error) {
	if len(data)%2 != 0 {
		return nil, errors.New("the UTF-16 text ends in the middle of a character; save the file as UTF-8")
	}
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return []byte(string(utf16.Decode(units))), nil
}
