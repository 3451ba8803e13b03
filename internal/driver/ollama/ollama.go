// Package ollama gives a model to an ollama server that has just been started.
package ollama

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

const (
	startLimit = 5 * time.Minute
	startPoll  = 20 * time.Millisecond
)

// Server is an ollama server. Log hears how a pull goes.
type Server struct {
	URL string
	Log io.Writer
}

// Load waits for the server. It then has it pull the model of that name or, if file is set, create it from that GGUF file.
func (s Server) Load(ctx context.Context, name, file string) error {
	for deadline := time.Now().Add(startLimit); ; time.Sleep(startPoll) {
		err := s.call(ctx, http.MethodGet, "/api/version", nil)
		if err == nil {
			break
		} else if ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
	if file == "" {
		return s.post(ctx, "/api/pull", request{Model: name})
	}
	digest, err := s.upload(ctx, file)
	if err != nil {
		return err
	}
	return s.post(ctx, "/api/create", request{Model: name, Files: map[string]string{filepath.Base(file): digest}})
}

type request struct {
	Model string            `json:"model"`
	Files map[string]string `json:"files,omitempty"`
}

func (s Server) upload(ctx context.Context, file string) (digest string, err error) {
	f, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	sum := sha256.New()
	size, err := io.Copy(sum, f)
	if err != nil {
		return "", fmt.Errorf("ollama needs one GGUF file: %w", err)
	}
	digest = fmt.Sprintf("sha256:%x", sum.Sum(nil))
	if s.call(ctx, http.MethodHead, "/api/blobs/"+digest, nil) == nil {
		return digest, nil
	}
	return digest, s.call(ctx, http.MethodPost, "/api/blobs/"+digest, io.NewSectionReader(f, 0, size))
}

func (s Server) post(ctx context.Context, path string, r request) error {
	body, _ := json.Marshal(r)
	return s.call(ctx, http.MethodPost, path, bytes.NewReader(body))
}

// call reads a reply of JSON values to its end. Any of them may be an error, whatever the status.
func (s Server) call(ctx context.Context, method, path string, body io.Reader) error {
	req, err := http.NewRequestWithContext(ctx, method, s.URL+path, body)
	if err != nil {
		return err
	}
	reply, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = reply.Body.Close() }()
	for decoder, last := json.NewDecoder(reply.Body), ""; ; {
		var event struct {
			Status, Error    string
			Completed, Total int64
		}
		switch err := decoder.Decode(&event); {
		case event.Error != "":
			return errors.New("ollama: " + event.Error)
		case err != nil && reply.StatusCode >= http.StatusMultipleChoices:
			return fmt.Errorf("ollama answered %s to %s", reply.Status, path)
		case err == io.EOF:
			return nil
		case err != nil:
			return fmt.Errorf("read ollama's answer to %s: %w", path, err)
		case event.Total > 0:
			event.Status += fmt.Sprintf(": %d%%", event.Completed*10/event.Total*10)
		}
		if event.Status != last && event.Status != "" {
			last = event.Status
			_, _ = fmt.Fprintln(s.Log, last)
		}
	}
}
