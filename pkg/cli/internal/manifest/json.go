package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
)

var errBrokenJSON = errors.New("broken JSON")

// jsonReader reads by token, which keeps lines and repeated keys.
type jsonReader struct {
	decoder *json.Decoder
	data    []byte
	// line is that of offset.
	offset, line int
}

func parseJSON(data []byte) (documents []*value, _ error) {
	r := &jsonReader{decoder: json.NewDecoder(bytes.NewReader(data)), data: data, line: 1}
	r.decoder.UseNumber()
	for len(bytes.TrimSpace(data[r.offset:])) > 0 {
		document, err := r.value(0)
		if err != nil {
			return documents, err
		}
		documents = append(documents, document)
	}
	return documents, nil
}

func (r *jsonReader) token() (json.Token, error) {
	token, err := r.decoder.Token()
	offset := int(r.decoder.InputOffset())
	r.line, r.offset = r.line+bytes.Count(r.data[r.offset:offset], []byte("\n")), offset
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, fmt.Errorf("near line %d: %w: %w", r.line, errBrokenJSON, err)
	}
	return token, nil
}

func (r *jsonReader) value(depth int) (*value, error) {
	token, err := r.token()
	if err != nil {
		return nil, err
	}
	v := &value{line: r.line}
	if err := v.checkDepth(depth); err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case json.Delim:
		return v, r.fill(v, token == '{', depth)
	case string:
		v.kind, v.text = stringKind, token
	case json.Number:
		v.text = token.String()
		v.setLiteral(v.text)
		// kubectl sends 4.0 as 4.
		if number, err := token.Float64(); err == nil && v.kind == numberKind {
			v.setLiteral(strconv.FormatFloat(number, 'f', -1, 64))
		}
	case bool:
		v.text = strconv.FormatBool(token)
		v.setLiteral(v.text)
	default:
		v.setLiteral("null")
	}
	return v, nil
}

func (r *jsonReader) fill(v *value, isObject bool, depth int) (err error) {
	for r.decoder.More() {
		var key json.Token
		if isObject {
			if key, err = r.token(); err != nil {
				return err
			}
		}
		child, err := r.value(depth + 1)
		if err != nil {
			return err
		}
		child.key, _ = key.(string)
		v.children = append(v.children, child)
	}
	if _, err := r.token(); err != nil {
		return err
	}
	if v.kind = arrayKind; isObject {
		v.kind = objectKind
		return v.checkKeys()
	}
	return nil
}
