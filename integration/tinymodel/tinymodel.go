// Package tinymodel makes a GGUF file of 319 kB that real servers load, and that talks nonsense.
// It never ends a reply by itself, so a reply has exactly max_tokens letters and spaces.
package tinymodel

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
)

const (
	width, hidden = 64, 128
	// The tokens are three special ones, 256 bytes, a space, and a to z.
	space, firstLetter, tokenCount = 259, 260, 286
	alignment                      = 32
)

// GGUF's types of value.
const (
	typeUint32, typeInt32, typeFloat32, typeString, typeArray uint32 = 4, 5, 6, 8, 9
)

type writer struct {
	bytes.Buffer
	keys uint64
}

func (w *writer) put(values ...any) {
	for _, value := range values {
		if text, ok := value.(string); ok {
			w.put(uint64(len(text)), []byte(text))
		} else if err := binary.Write(w, binary.LittleEndian, value); err != nil {
			panic(err)
		}
	}
}

func (w *writer) key(name string, kind uint32, value ...any) {
	w.keys++
	w.put(name, kind)
	w.put(value...)
}

func metadata() *writer {
	w := &writer{}
	w.key("general.architecture", typeString, "llama")
	w.key("tokenizer.ggml.model", typeString, "llama")
	w.key("tokenizer.chat_template", typeString, "{% for m in messages %}{{ m.role }}: {{ m.content }} {% endfor %}assistant:")
	for _, number := range []struct {
		key   string
		value uint32
	}{
		{"llama.context_length", 2048}, {"llama.embedding_length", width}, {"llama.block_count", 1}, {"llama.feed_forward_length", hidden},
		{"llama.attention.head_count", 2}, {"llama.attention.head_count_kv", 2}, {"llama.rope.dimension_count", 32},
		{"tokenizer.ggml.unknown_token_id", 0}, {"tokenizer.ggml.bos_token_id", 1}, {"tokenizer.ggml.eos_token_id", 2},
	} {
		w.key(number.key, typeUint32, number.value)
	}
	w.key("llama.attention.layer_norm_rms_epsilon", typeFloat32, float32(1e-5))
	w.key("tokenizer.ggml.tokens", typeArray, typeString, uint64(tokenCount), "<unk>", "<s>", "</s>")
	for b := range 256 {
		w.put(fmt.Sprintf("<0x%02X>", b))
	}
	for _, r := range "\u2581abcdefghijklmnopqrstuvwxyz" {
		w.put(string(r))
	}
	w.key("tokenizer.ggml.scores", typeArray, typeFloat32, uint64(tokenCount), make([]float32, tokenCount))
	w.key("tokenizer.ggml.token_type", typeArray, typeInt32, uint64(tokenCount), []int32{2, 3, 3}, slices.Repeat([]int32{6}, 256), slices.Repeat([]int32{1}, 27))
	return w
}

// New returns a model that says only that letter, from 'a' to 'z', or any letters for 0.
func New(letter byte) []byte {
	random := rand.New(rand.NewPCG(1, 1))
	var index, data writer
	tensor := func(name string, values []float32, dimensions ...uint64) {
		index.keys++
		index.put(name+".weight", uint32(len(dimensions)), dimensions, uint32(0), uint64(data.Len()))
		data.put(values)
	}
	noise := func(count int) []float32 {
		values := make([]float32, count)
		for i := range values {
			values[i] = random.Float32()*0.04 - 0.02
		}
		return values
	}
	for _, name := range []string{"output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"} {
		tensor(name, slices.Repeat([]float32{1}, width), width)
	}
	// Element 0 of every embedding is 1, so that element of an output row is a bias for its token.
	embeddings, output := noise(width*tokenCount), noise(width*tokenCount)
	for token := range tokenCount {
		if embeddings[token*width] = 1; token < space {
			output[token*width] = -10
		}
	}
	if letter != 0 {
		output[(firstLetter+int(letter-'a'))*width] = 10
	}
	tensor("token_embd", embeddings, width, tokenCount)
	tensor("output", output, width, tokenCount)
	for _, name := range []string{"q", "k", "v", "output"} {
		tensor("blk.0.attn_"+name, noise(width*width), width, width)
	}
	tensor("blk.0.ffn_gate", noise(width*hidden), width, hidden)
	tensor("blk.0.ffn_up", noise(width*hidden), width, hidden)
	tensor("blk.0.ffn_down", noise(width*hidden), hidden, width)

	var file writer
	keys := metadata()
	file.put([]byte("GGUF"), uint32(3), index.keys, keys.keys, keys.Bytes(), index.Bytes())
	file.put(make([]byte, -file.Len()&(alignment-1)), data.Bytes())
	return file.Bytes()
}
