package dryrun

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/sriov-sluice/sluice/pkg/cli/internal/spelling"
)

// This file decides nothing. It words what Kubernetes has refused for the person who has the file open.

// fieldError is a mistake in a file.
type fieldError struct {
	path string
	error
}

func (r *request) errorAt(path string, err error) error {
	return fieldError{path, fmt.Errorf("%s: %w", r.object.Where(path), err)}
}

func (r *request) outdated() error {
	return r.errorAt("metadata.resourceVersion",
		errors.New("the stored object has changed since this copy was made; remove metadata.resourceVersion to overwrite it"))
}

// firstError words one of the errors, or is nil. The library's order changes from run to run, and this does not.
func (r *request) firstError(errs field.ErrorList) error {
	if len(errs) == 0 {
		return nil
	}
	first := slices.MinFunc(errs, func(a, b *field.Error) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Field, b.Field), cmp.Compare(a.Detail, b.Detail))
	})
	if first.Field == noField {
		// Such an error has its field at the end of its text, if anywhere.
		words := strings.Split(first.Detail, " ")
		return r.errorAt(words[len(words)-1], errors.New(first.Detail))
	}
	return r.errorAt(first.Field, errors.New(r.describe(first)))
}

// noField is the field of an error that has none.
const noField = "<nil>"

// rank is lowest for the error that tells the most.
func rank(e *field.Error) int {
	switch {
	case isWrongType(e): // which is the cause of whatever else is wrong with the value
		return 0
	case e.Field != noField:
		return 1
	default:
		return 2
	}
}

// isWrongType leaves out a wrong format, which the library also calls a type.
func isWrongType(e *field.Error) bool {
	return e.Type == field.ErrorTypeTypeInvalid && typeName(e.BadValue) != ""
}

func (r *request) describe(e *field.Error) string {
	path, written := e.Field, r.object.Written(e.Field)
	schema := r.schema.at(path)
	limits := cmp.Or(schema.ValueValidation, &structuralschema.ValueValidation{})
	switch {
	case e.Type == field.ErrorTypeRequired && path == "spec.nodeSelector":
		return path + " is required; {} selects every node"
	case e.Type == field.ErrorTypeRequired:
		return path + " is required"
	case e.Type == field.ErrorTypeInvalid && path == "metadata.name":
		return fmt.Sprintf("%s: %.60q must be lower-case letters, digits, - and ., at most 253 of them", path, written)
	case isWrongType(e):
		return path + ": " + wrongType(schema, e.BadValue, written)
	case e.Type == field.ErrorTypeNotSupported:
		return fmt.Sprintf("%s: %.60q is not one of %s", path, fmt.Sprint(e.BadValue), choices(limits.Enum))
	case e.Type == field.ErrorTypeTooLong && limits.MaxLength != nil:
		return fmt.Sprintf("%s: may have at most %d characters", path, *limits.MaxLength)
	case e.Type == field.ErrorTypeTooMany && cmp.Or(limits.MaxItems, limits.MaxProperties) != nil:
		return fmt.Sprintf("%s: may have at most %d entries, but has %v", path, *cmp.Or(limits.MaxItems, limits.MaxProperties), e.BadValue)
	}
	if number, isNumber := e.BadValue.(int64); isNumber {
		if limits.Minimum != nil && float64(number) < *limits.Minimum {
			return fmt.Sprintf("%s: %d is out of range; it must be at least %.0f", path, number, *limits.Minimum)
		}
		if limits.Maximum != nil && float64(number) > *limits.Maximum {
			return fmt.Sprintf("%s: %d is out of range; it must be at most %.0f", path, number, *limits.Maximum)
		}
	}
	detail := cmp.Or(strings.TrimPrefix(e.Detail, path+" in body "), e.Type.String())
	if written != "" {
		return fmt.Sprintf("%s: %.60q: %s", path, written, detail)
	}
	return path + ": " + detail
}

// typeName words a type of OpenAPI's, or is empty.
func typeName(name any) string {
	return map[string]string{
		"null": "empty", "boolean": "true or false", "integer": "a whole number", "number": "a number",
		"string": "a string", "array": "a list", "object": "a mapping",
	}[fmt.Sprint(name)]
}

// wrongType says what a value is and should be. actual is the name of its type.
func wrongType(schema *structuralschema.Structural, actual any, written string) string {
	want, is := typeName(schema.Type), typeName(actual)
	if schema.XIntOrString {
		want = "a whole number or a string"
	}
	if written == "" {
		return fmt.Sprintf("must be %s, but is %s", want, is)
	}
	switch actual {
	case "string":
		is = fmt.Sprintf("the string %.60q", written)
	case "boolean":
		is = "the boolean " + written
	case "integer", "number":
		is = fmt.Sprintf("the number %.60s", written)
	}
	hint := ""
	switch schema.Type {
	case "string":
		hint = fmt.Sprintf("; write %.60q, with the quotes", written)
		if rules := schema.XValidations; len(rules) > 0 && strings.HasPrefix(rules[0].Message, "must be a duration") {
			hint = "; it " + rules[0].Message // quotes would not give it a unit
		}
	case "array":
		hint = fmt.Sprintf("; write [%.60q]", written)
	}
	return fmt.Sprintf("must be %s, but is %s%s", want, is, hint)
}

func choices(enum []structuralschema.JSON) string {
	var names []string
	for _, value := range enum {
		if name := fmt.Sprint(value.Object); name != "" {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

// unknownField suggests the field that was meant: the same one a level down, or one that is spelt alike.
func (r *request) unknownField(path string) error {
	// The key may have dots of its own, so it begins after the last mapping that the schema knows.
	parent, key := "", path
	for i, char := range path {
		if char != '.' {
			continue
		}
		if r.schema.at(path[:i]).Type != "object" {
			break
		}
		parent, key = path[:i], path[i+1:]
	}
	fields := r.schema.at(parent).Properties
	names := slices.Sorted(maps.Keys(fields))
	if parent == "metadata" {
		names = metadataFields()
	}
	hint := spelling.Suggest(key, names)
	for _, name := range slices.Backward(names) {
		if _, nested := fields[name].Properties[key]; nested {
			hint = fmt.Sprintf("; did you mean %q? Check its indentation", strings.TrimPrefix(parent+"."+name+"."+key, "."))
		}
	}
	if hint == "" && len(names) > 0 {
		hint = "; the fields here are " + strings.Join(names, ", ")
	}
	return r.errorAt(path, fmt.Errorf("unknown field %+.80q%s", path, hint))
}

func metadataFields() []string {
	var names []string
	for field := range reflect.TypeFor[metav1.ObjectMeta]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		names = append(names, name)
	}
	return names
}

// at returns the schema of a path such as spec.drain.windows[0].start, or an empty one.
func (s *schema) at(path string) *structuralschema.Structural {
	current := s.structural
	for key := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' || r == '[' }) {
		property, known := current.Properties[key]
		switch {
		case known:
			current = &property
		case current.Items != nil:
			current = current.Items
		case current.AdditionalProperties != nil && current.AdditionalProperties.Structural != nil:
			return current.AdditionalProperties.Structural // the rest is a key, which may have dots
		default:
			return &structuralschema.Structural{}
		}
	}
	return current
}
