package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	yaml "go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"
)

// kind is a value's type, as a schema names it.
type kind string

const (
	nullKind    kind = "null"
	booleanKind kind = "boolean"
	integerKind kind = "integer"
	numberKind  kind = "number"
	stringKind  kind = "string"
	arrayKind   kind = "array"
	objectKind  kind = "object"
)

// value is a piece of YAML or JSON that remembers where it stood.
type value struct {
	kind kind
	line int
	// key is the name under which its parent has it.
	key string
	// text is a scalar as it was written, and literal is its JSON if it is not a string.
	text, literal string
	children      []*value
}

func (v *value) errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %s", v.line, fmt.Sprintf(format, args...))
}

// get returns a field that is set, or nil. v may be nil.
func (v *value) get(key string) *value {
	if v != nil && v.kind == objectKind {
		for _, child := range v.children {
			if child.key == key && child.kind != nullKind {
				return child
			}
		}
	}
	return nil
}

func (v *value) getText(key string) string {
	if child := v.get(key); child != nil {
		return child.text
	}
	return ""
}

// MarshalJSON sorts the keys, so that equal values give equal text.
func (v *value) MarshalJSON() ([]byte, error) {
	switch v.kind {
	case objectKind:
		fields := make(map[string]*value, len(v.children))
		for _, child := range v.children {
			fields[child.key] = child
		}
		return json.Marshal(fields)
	case arrayKind:
		return json.Marshal(append([]*value{}, v.children...))
	case stringKind:
		return json.Marshal(v.text)
	default:
		return []byte(v.literal), nil
	}
}

// builder turns one file's YAML into values.
type builder struct {
	// aliases counts those being expanded, and aliased all the values that have come of any.
	aliases, aliased int
	// scalars has what each unquoted word of YAML stands for.
	scalars map[string]string
}

func (v *value) checkDepth(depth int) error {
	if depth > maxDepth {
		return v.errorf("nested more than %d levels deep", maxDepth)
	}
	return nil
}

func (v *value) checkKeys() error {
	lines := make(map[string]int, len(v.children))
	for _, child := range v.children {
		if first, repeated := lines[child.key]; repeated {
			hint := "remove one"
			if child.key == "apiVersion" || child.key == "kind" {
				hint = "put a line of --- between two objects"
			}
			return child.errorf("key %.60q is already on line %d; %s", child.key, first, hint)
		}
		lines[child.key] = child.line
	}
	return nil
}

func (v *value) setLiteral(literal string) {
	switch v.literal = literal; {
	case literal == "null":
		v.kind = nullKind
	case literal == "true" || literal == "false":
		v.kind = booleanKind
	case strings.Trim(literal, "-0123456789") == "":
		v.kind = integerKind
	default:
		v.kind = numberKind
	}
}

// parse returns a file's documents, up to the first that cannot be read. Like kubectl, it takes
// a stream of JSON objects too, and YAML that merely begins like one.
func parse(data []byte) ([]*value, error) {
	if !bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
		return parseYAML(data)
	}
	documents, err := parseJSON(data)
	if errors.Is(err, errBrokenJSON) {
		if documents, err := parseYAML(data); err == nil {
			return documents, nil
		}
	}
	return documents, err
}

func parseYAML(data []byte) (documents []*value, _ error) {
	b := builder{scalars: map[string]string{}}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return documents, brokenYAML(err, data)
		}
		document, err := b.fromYAML(root.Content[0], 0)
		if err != nil {
			return documents, err
		}
		if document.kind != nullKind {
			documents = append(documents, document)
		}
	}
}

func brokenYAML(err error, data []byte) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	switch {
	case strings.Contains(message, "exceeded max depth"):
		return fmt.Errorf("nested more than %d levels deep", maxDepth)
	case bytes.HasPrefix(data, []byte("```")) || bytes.Contains(data, []byte("\n```")):
		message += " (the file has a Markdown fence of ```)"
	case bytes.HasPrefix(bytes.TrimSpace(data), []byte("//")):
		message += " (neither YAML nor JSON has // comments)"
	case bytes.Contains(data, []byte("\n\t")):
		message += " (the file indents with tabs, and YAML takes only spaces)"
	case bytes.Contains(data, []byte("\u00a0")):
		message += " (the file has no-break spaces, as from a web page)"
	}
	if place, problem, found := strings.Cut(message, ": "); found && strings.HasPrefix(place, "line ") {
		return fmt.Errorf("near %s: broken YAML: %s", place, problem)
	}
	return errors.New("broken YAML: " + message)
}

func (b *builder) fromYAML(node *yaml.Node, depth int) (*value, error) {
	v := &value{line: node.Line}
	if err := v.checkDepth(depth); err != nil {
		return nil, err
	}
	if b.aliased += min(b.aliases, 1); b.aliased > maxAliased {
		return nil, v.errorf("the file's aliases expand to more than %d values", maxAliased)
	}
	switch node.Kind {
	case yaml.AliasNode:
		b.aliases++
		defer func() { b.aliases-- }()
		return b.fromYAML(node.Alias, depth+1)
	case yaml.MappingNode:
		return v, b.fillMapping(v, node, depth)
	case yaml.SequenceNode:
		v.kind = arrayKind
		for _, item := range node.Content {
			child, err := b.fromYAML(item, depth+1)
			if err != nil {
				return nil, err
			}
			v.children = append(v.children, child)
		}
	default:
		v.kind, v.text = stringKind, node.Value
		if literal := b.literalOf(node); literal != "" {
			v.setLiteral(literal)
		}
	}
	return v, nil
}

// literalOf returns the JSON of a scalar, or nothing for a string. It asks the parser that kubectl
// uses, to which on and no are booleans.
func (b *builder) literalOf(node *yaml.Node) string {
	oldBoolean := node.Style == 0 && len(node.Value) <= len("yes")
	switch tag := node.ShortTag(); {
	case tag == "!!null":
		return "null"
	case tag != "!!int" && tag != "!!float" && tag != "!!bool" && !oldBoolean:
		return ""
	}
	literal, known := b.scalars[node.Value]
	if !known {
		if data, err := kubeyaml.YAMLToJSON([]byte(node.Value)); err == nil && !bytes.ContainsAny(data, `"[{`) {
			literal = string(data)
		}
		b.scalars[node.Value] = literal
	}
	return literal
}

func (b *builder) fillMapping(v *value, node *yaml.Node, depth int) error {
	v.kind = objectKind
	var merged []*value
	for i := 0; i < len(node.Content); i += 2 {
		key := node.Content[i]
		child, err := b.fromYAML(node.Content[i+1], depth+1)
		switch {
		case err != nil:
			return err
		case key.Kind != yaml.ScalarNode:
			return (&value{line: key.Line}).errorf("a key must be plain text; is this a template that has yet to be rendered?")
		case key.ShortTag() != "!!merge":
			child.key, child.line = key.Value, key.Line
			v.children = append(v.children, child)
		case child.kind == arrayKind:
			merged = append(merged, child.children...)
		default:
			merged = append(merged, child)
		}
	}
	if err := v.checkKeys(); err != nil || len(merged) == 0 {
		return err
	}
	present := map[string]bool{}
	for _, child := range v.children {
		present[child.key] = true
	}
	for _, source := range merged {
		if source.kind != objectKind {
			return source.errorf("only a mapping can be merged with <<")
		}
		for _, child := range source.children {
			if !present[child.key] {
				present[child.key], v.children = true, append(v.children, child)
			}
		}
	}
	return nil
}
