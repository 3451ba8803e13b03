// Namer suggests a name for whatever is in the query, as in /?for=a+bakery. It asks any OpenAI-compatible server.
package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
)

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

func ask(ctx context.Context, prompt string) (string, error) {
	body, _ := json.Marshal(map[string]any{"model": os.Getenv("MODEL"), "max_tokens": 24, "messages": []message{{"user", prompt}}})
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, os.Getenv("OPENAI_BASE_URL")+"/chat/completions", bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	req.Header.Set("Content-Type", "application/json")
	reply, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	var answer struct {
		Choices []struct{ Message message }
		Error   struct{ Message string }
	}
	if err := json.NewDecoder(reply.Body).Decode(&answer); err != nil || len(answer.Choices) == 0 {
		return "", fmt.Errorf("the model answered %s: %s", reply.Status, answer.Error.Message)
	}
	return answer.Choices[0].Message.Content, nil
}

func main() {
	http.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		name, err := ask(r.Context(), "Suggest one name for "+cmp.Or(r.FormValue("for"), "a cat")+". Say only the name.")
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprintln(w, name)
	})
	log.Fatal(http.ListenAndServe("localhost:"+cmp.Or(os.Getenv("PORT"), "8080"), nil))
}
