package buildcontext

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
)

// MarshalJSON packs the list, which is smaller than plain JSON and keeps names that are not UTF-8.
func (files Files) MarshalJSON() ([]byte, error) {
	var packed bytes.Buffer
	if err := gob.NewEncoder(&packed).Encode([]File(files)); err != nil {
		return nil, err
	}
	return json.Marshal(packed.Bytes())
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (files *Files) UnmarshalJSON(data []byte) error {
	var packed []byte
	if err := json.Unmarshal(data, &packed); err != nil {
		return err
	}
	return gob.NewDecoder(bytes.NewReader(packed)).Decode((*[]File)(files))
}
