package manifest

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/sriov-sluice/sluice/manifests"
	"github.com/sriov-sluice/sluice/pkg/cli/internal/spelling"
)

// schema is the part of OpenAPI that Sluice's CRDs use. The zero value takes anything.
type schema struct {
	Type        kind               `json:"type"`
	Properties  map[string]*schema `json:"properties"`
	Values      *schema            `json:"additionalProperties"`
	Items       *schema            `json:"items"`
	Required    []string           `json:"required"`
	Enum        []string           `json:"enum"`
	Minimum     *int64             `json:"minimum"`
	Maximum     *int64             `json:"maximum"`
	MaxLength   int                `json:"maxLength"`
	MaxItems    int                `json:"maxItems"`
	MaxFields   int                `json:"maxProperties"`
	IntOrString bool               `json:"x-kubernetes-int-or-string"`
}

// schemas has the schema of each kind. They are the plugin's own, not the cluster's, which may
// still be sriov-network-operator's.
type schemas map[string]*schema

func loadSchemas() (schemas, error) {
	files, err := fs.Glob(manifests.CRDs, "crds/*.yaml")
	if err != nil {
		return nil, err
	}
	all := schemas{}
	for _, file := range files {
		var crd struct {
			Spec struct {
				Names    struct{ Kind string }
				Versions []struct {
					Schema struct{ OpenAPIV3Schema *schema }
				}
			}
		}
		data, err := manifests.CRDs.ReadFile(file)
		if err == nil {
			err = yaml.Unmarshal(data, &crd)
		}
		if err != nil {
			return nil, fmt.Errorf("read the built-in %s: %w", file, err)
		}
		root := crd.Spec.Versions[0].Schema.OpenAPIV3Schema
		// Applying an object leaves its status alone.
		root.Properties["metadata"], root.Properties["status"] = metadataSchema(), &schema{}
		all[crd.Spec.Names.Kind] = root
	}
	return all, nil
}

func metadataSchema() *schema {
	text := &schema{Type: stringKind}
	metadata := &schema{Type: objectKind, Properties: map[string]*schema{}}
	for field := range reflect.TypeFor[metav1.ObjectMeta]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch field.Type.Kind() {
		case reflect.String:
			metadata.Properties[name] = text
		case reflect.Map:
			metadata.Properties[name] = &schema{Type: objectKind, Values: text}
		default:
			metadata.Properties[name] = &schema{}
		}
	}
	return metadata
}

// check holds a value, found at path, to the schema.
func (s *schema) check(v *value, path string) error {
	want := s.Type
	if s.IntOrString {
		if want = integerKind; v.kind == stringKind {
			want = stringKind
		}
	}
	switch limit := cmp.Or(s.MaxItems, s.MaxFields); {
	case want == "":
		return nil
	case v.kind != want:
		return v.errorf("%s: must be %s, but is %s%s", path, want.describe(), v.describe(), retypeHint(v, want))
	case s.MaxLength > 0 && utf8.RuneCountInString(v.text) > s.MaxLength:
		return v.errorf("%s: may have at most %d characters", path, s.MaxLength)
	case limit > 0 && len(v.children) > limit:
		return v.errorf("%s: may have at most %d entries, but has %d", path, limit, len(v.children))
	case want == objectKind:
		return s.checkFields(v, path)
	case want == integerKind:
		return s.checkRange(v, path)
	case len(s.Enum) > 0 && !slices.Contains(s.Enum, v.text):
		return v.errorf("%s: %.60q is not one of %s", path, v.text, strings.Join(slices.DeleteFunc(slices.Clone(s.Enum), func(e string) bool { return e == "" }), ", "))
	}
	for i, item := range v.children {
		if err := s.Items.check(item, fmt.Sprintf("%s[%d]", path, i)); err != nil {
			return err
		}
	}
	return nil
}

func (s *schema) checkRange(v *value, path string) error {
	switch n, err := strconv.ParseInt(v.literal, 10, 32); {
	case err != nil:
		return v.errorf("%s: %.60s is out of range", path, v.text)
	case s.Minimum != nil && n < *s.Minimum:
		return v.errorf("%s: must be at least %d, but is %d", path, *s.Minimum, n)
	case s.Maximum != nil && n > *s.Maximum:
		return v.errorf("%s: must be at most %d, but is %d", path, *s.Maximum, n)
	case len(v.text) > 1 && v.text[0] == '0' && strings.TrimLeft(v.text, "0") != v.literal && n != 0:
		return v.errorf("%s: YAML reads %s as %d; write the number without a leading zero", path, v.text, n)
	default:
		return nil
	}
}

func join(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }

func (s *schema) checkFields(v *value, path string) error {
	for _, child := range v.children {
		field := cmp.Or(s.Properties[child.key], s.Values)
		switch {
		case field == nil:
			return child.errorf("unknown field %.80q%s", join(path, child.key), s.suggest(child.key, path))
		case child.kind != nullKind:
			if err := field.check(child, join(path, child.key)); err != nil {
				return err
			}
		// The API server drops a field with no value. In a selector, that selects more.
		case strings.HasSuffix(path, "Selector") || strings.HasSuffix(path, ".matchLabels"):
			return child.errorf(`%s has no value, so it would be dropped and select more than it says; give it one (such as ""), or remove it`, join(path, child.key))
		}
	}
	for _, key := range s.Required {
		if v.get(key) == nil {
			hint := ""
			if key == "nodeSelector" {
				hint = "; {} selects every node"
			}
			return v.errorf("%s is required%s", join(path, key), hint)
		}
	}
	return nil
}

// suggest finds the field that was meant: one that is spelt alike, or the same one level down.
func (s *schema) suggest(key, path string) string {
	names := slices.Sorted(maps.Keys(s.Properties))
	for _, name := range names {
		if s.Properties[name].Properties[key] != nil {
			return fmt.Sprintf("; did you mean %q? Check its indentation", join(join(path, name), key))
		}
	}
	if suggestion := spelling.Suggest(key, names); suggestion != "" {
		return suggestion
	}
	if strings.ContainsRune(key, '\u00a0') {
		return "; it has a no-break space, as from a web page"
	}
	return "; the fields here are " + strings.Join(names, ", ")
}

func (k kind) describe() string {
	return map[kind]string{
		nullKind: "empty", booleanKind: "true or false", integerKind: "a whole number", numberKind: "a number",
		stringKind: "a string", arrayKind: "a list", objectKind: "a mapping",
	}[k]
}

func (v *value) describe() string {
	switch v.kind {
	case stringKind:
		return fmt.Sprintf("the string %.60q", v.text)
	case booleanKind:
		return "the boolean " + v.text
	case integerKind, numberKind:
		return fmt.Sprintf("the number %.60s", v.text)
	default:
		return v.kind.describe()
	}
}

func retypeHint(v *value, want kind) string {
	switch {
	case v.text == "":
		return ""
	case want == stringKind:
		return fmt.Sprintf("; write %.60q, with the quotes", v.text)
	case want == arrayKind:
		return fmt.Sprintf("; write [%.60q]", v.text)
	default:
		return ""
	}
}
