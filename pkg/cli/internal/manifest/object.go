package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/cli/internal/spelling"
)

// objects returns a document's object, or those of its list. An item of a typed list may leave out
// its apiVersion and kind, and then has the given ones.
func (s schemas) objects(v *value, where, version, kind string) ([]Object, error) {
	if v.kind != objectKind {
		return nil, v.errorf("found %s, where an object with apiVersion and kind should be", v.describe())
	}
	version, kind = cmp.Or(v.getText("apiVersion"), version), cmp.Or(v.getText("kind"), kind)
	switch {
	case kind == "":
		return nil, missing(v, "kind")
	case version == "":
		return nil, missing(v, "apiVersion")
	case kind == "List" || strings.HasSuffix(kind, "List") && v.get("items") != nil:
		return s.items(v, where, version, strings.TrimSuffix(kind, "List"))
	}

	metadata := v.get("metadata")
	object := Object{Where: fmt.Sprintf("%s, line %d", where, v.line), Kind: kind, Namespace: metadata.getText("namespace"), Name: metadata.getText("name")}
	schema, ours := s[kind], sriovv1.SchemeGroupVersion.String()
	switch {
	case schema == nil && strings.HasPrefix(version, sriovv1.GroupName):
		return nil, v.errorf("there is no kind %.60q in %s%s", kind, sriovv1.GroupName, spelling.Suggest(kind, slices.Sorted(maps.Keys(s))))
	case schema == nil:
		return []Object{object}, nil
	case version != ours:
		return nil, v.errorf("the apiVersion of a %s is %s, not %.60q", kind, ours, version)
	}
	if err := schema.check(v, ""); err != nil {
		return nil, err
	}
	if object.Name == "" {
		return nil, v.errorf("metadata.name is missing")
	}
	if len(validation.IsDNS1123Subdomain(object.Name)) > 0 {
		return nil, metadata.get("name").errorf("metadata.name: %.60q must be lower-case letters, digits, - and .", object.Name)
	}
	var err error
	object.Ours = true
	object.Spec, err = cmp.Or(v.get("spec"), &value{kind: objectKind}).MarshalJSON()
	return []Object{object}, err
}

func missing(v *value, key string) error {
	for _, child := range v.children {
		if child.key != key && spelling.Nearest(child.key, []string{key}) != "" {
			return child.errorf("unknown field %.60q; did you mean %q?", child.key, key)
		}
	}
	return v.errorf("%s is missing", key)
}

func (s schemas) items(list *value, where, version, kind string) ([]Object, error) {
	anything := &schema{}
	shape := &schema{Type: objectKind, Properties: map[string]*schema{
		"apiVersion": anything, "kind": anything, "metadata": anything, "items": {Type: arrayKind, Items: anything},
	}}
	if err := shape.check(list, ""); err != nil {
		return nil, err
	}
	if kind == "" {
		version = ""
	}
	var objects []Object
	for _, item := range cmp.Or(list.get("items"), &value{}).children {
		found, err := s.objects(item, where, version, kind)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	return objects, nil
}
