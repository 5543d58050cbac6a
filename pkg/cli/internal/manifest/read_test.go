package manifest

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"unicode/utf16"
)

const (
	policy = `apiVersion: sriovnetwork.openshift.io/v1
kind: SriovNetworkNodePolicy
metadata:
  name: fast
spec:
  resourceName: fast
  nodeSelector: {}
  nicSelector:
    vendor: "8086"
    pfNames: [eth0]
  numVfs: 8
  isRdma: true
`
	spec       = `{"isRdma":true,"nicSelector":{"pfNames":["eth0"],"vendor":"8086"},"nodeSelector":{},"numVfs":8,"resourceName":"fast"}`
	policyJSON = `{"apiVersion":"sriovnetwork.openshift.io/v1","kind":"SriovNetworkNodePolicy","metadata":{"name":"fast"},"spec":` + spec + `}`
	other      = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: other}\ndata: {pfName: x}\n"
	network    = "apiVersion: sriovnetwork.openshift.io/v1\nkind: SriovNetwork\nmetadata: {name: n1}\nspec:\n  resourceName: fast\n"
)

func edited(old, replacement string) string { return strings.Replace(policy, old, replacement, 1) }

func listOf(kind, item string) string {
	return "apiVersion: v1\nkind: " + kind + "\nitems:\n- " + strings.ReplaceAll(item, "\n", "\n  ")
}

func inUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestFilesAsPeopleSaveThemReadTheSame(t *testing.T) {
	for name, text := range map[string]string{
		"plain":             policy,
		"CRLF":              strings.ReplaceAll(policy, "\n", "\r\n"),
		"BOM":               "\ufeff" + policy,
		"UTF-16 LE":         inUTF16(binary.LittleEndian, policy),
		"UTF-16 BE JSON":    inUTF16(binary.BigEndian, policyJSON),
		"joined with BOMs":  "\ufeff" + other + "---\n\ufeff" + policy,
		"comments":          "# Source: x\n---\n# nothing\n---\n" + edited("numVfs: 8", "numVfs: 8 # enough") + "...\n",
		"other kinds":       other + "---\n" + policy + "---\n" + other,
		"twice":             policy + "---\n" + policyJSON,
		"List":              listOf("List", policy),
		"typed list":        `{"apiVersion":"sriovnetwork.openshift.io/v1","kind":"SriovNetworkNodePolicyList","items":[{"metadata":{"name":"fast"},"spec":` + spec + `}]}`,
		"JSON":              "\ufeff\n" + strings.ReplaceAll(policyJSON, ",", ",\r\n\t"),
		"JSON escapes":      strings.Replace(policyJSON, `{"name":"fast"}`, `{"name":"fast","annotations":{"a\/b":"\ud83d\ude00"}}`, 1),
		"JSON stream":       `{"apiVersion":"v1","kind":"Secret"}` + "\n" + strings.Replace(policyJSON, `:8,`, `:8.0,`, 1),
		"JSON and YAML":     policyJSON + "\n---\n" + other,
		"YAML 1.1 booleans": edited("true", "yes"),
		"anchors":           edited("name: fast", "name: &n fast") + "---\n" + edited("  numVfs: 8\n", "  <<: {numVfs: 8, resourceName: loses}\n"),
		"kubectl get": listOf("List", edited("  name: fast\n", `  name: fast
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"kind":"x"}
  creationTimestamp: 2026-01-01T00:00:00Z
  generation: 3
  resourceVersion: "7"
  managedFields: [{fieldsV1: {"f:spec": {}}}]
`)+"status: {readyNodes: 3, fromALaterVersion: 1}\n"),
	} {
		objects, err := Read([]string{"-"}, false, strings.NewReader(text))
		objects = slices.DeleteFunc(objects, func(o Object) bool { return !o.Ours })
		if err != nil || len(objects) != 1 || objects[0].Name != "fast" || string(objects[0].Spec) != spec {
			t.Errorf("%s: got %+v, %v", name, objects, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, text := range []string{policy, policyJSON, listOf("List", network), other + "---\n" + policy, "a: &a {b: 1}\nc: {<<: *a}"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		objects, _ := Read([]string{"-"}, false, strings.NewReader(text))
		for _, object := range objects {
			if object.Ours && (object.Name == "" || len(object.Spec) > 0 && !json.Valid(object.Spec)) {
				t.Errorf("%q gives %+v", text, object)
			}
		}
	})
}

func aliasBomb() string {
	text := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	return text
}

func TestMistakesAreNamed(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{other + "---\n" + edited("pfNames", "pfName"), `standard input, document 2, line 15: unknown field "spec.nicSelector.pfName"; did you mean "pfNames"?`},
		{network + "  metaPluginsConfig: x\n", `line 6: unknown field "spec.metaPluginsConfig"; did you mean "metaPlugins"?`},
		{edited("numVfs", "numVFs"), `did you mean "numVfs"?`},
		{edited("    pfNames", "  pfNames"), `unknown field "spec.pfNames"; did you mean "spec.nicSelector.pfNames"?`},
		{edited("  name: fast", "  name: fast\n  namepsace: x"), `did you mean "namespace"?`},
		{edited("isRdma", "colour"), "the fields here are bridge, deviceType"},
		{edited("kind:", "Kind:"), `line 2: unknown field "Kind"; did you mean "kind"?`},
		{edited("NodePolicy", "NodePolcy"), `did you mean "SriovNetworkNodePolicy"?`},
		{edited("sriovnetwork.openshift.io/v1", "v1"), "is sriovnetwork.openshift.io/v1, not"},
		{strings.Replace(listOf("List", policy), "items", "item", 1), `did you mean "items"?`},
		{strings.Replace(policyJSON, `"pfNames"`, "\n\n\"pfName\"", 1), `document 1, line 3: unknown field`},

		{policy + "  numVfs: 4\n", `line 13: key "numVfs" is already on line 11`},
		{policy + policy, "put a line of --- between two objects"},
		{strings.Replace(policyJSON, `"numVfs":8`, `"numVfs":8,"numVfs":4`, 1), `key "numVfs" is already`},
		{edited("numVfs: 8", "numVfs: 8\n  bridge: {ovs: {bridge: {datapathType: "+strings.Repeat("é", 254)+"}}}"), "datapathType: may have at most 253 characters"},
		{edited("pfNames: [", "pfNames: ["+strings.Repeat("a, ", 256)), "pfNames: may have at most 256 entries, but has 257"},
		{policy + "---\n" + edited("numVfs: 8", "numVfs: 4"), "document 2, line 14: SriovNetworkNodePolicy fast is also at standard input, document 1, line 1"},

		{edited("[eth0]", ""), "spec.nicSelector.pfNames has no value"},
		{edited("{}", "{zone: }"), "spec.nodeSelector.zone has no value"},
		{edited(" {}", ""), "spec.nodeSelector is required; {} selects every node"},
		{edited(`"8086"`, "8086"), `spec.nicSelector.vendor: must be a string, but is the number 8086; write "8086", with the quotes`},
		{edited("{}", "{sriov: true}"), `write "true", with the quotes`},
		{network + "  spoofChk: on\n", `must be a string, but is the boolean on`},
		{edited("[eth0]", "eth0"), `write ["eth0"]`},
		{edited("numVfs: 8", "numVfs: -1"), "must be at least 0"},
		{edited("numVfs: 8", "numVfs: 016"), "YAML reads 016 as 14"},
		{edited("numVfs: 8", "numVfs: 99999999999"), "out of range"},
		{policy + "  priority: 100\n", "must be at most 99"},
		{policy + "  deviceType: vfio\n", `"vfio" is not one of netdevice, vfio-pci`},
		{edited("name: fast", "name: Fast"), "must be lower-case"},

		{other + "---\n" + edited("[eth0]", "[eth0"), "document 2, near line"},
		{edited("  numVfs", "\tnumVfs"), "indents with tabs"},
		{"```yaml\n" + policy + "```\n", "Markdown"},
		{edited("numVfs: 8", "numVfs: {{ .Values.vfs }}"), "template"},
		{policyJSON[:len(policyJSON)-1], "broken JSON"},
		{"[" + policyJSON + "]", "found a list"},
		{"# nothing\n", "standard input has no objects"},

		{aliasBomb(), "more than 100000 values"},
		{"a: &a [*a]", "nested more than 64"},
		{strings.Repeat("[", 100) + strings.Repeat("]", 100), "nested more than 64"},
		{strings.Repeat("[", 1<<20), "nested more than 64"},
		{strings.Repeat(`{"a":`, 1<<19), "nested more than 64"},
	} {
		if _, err := Read([]string{"-"}, false, strings.NewReader(c.text)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestEndlessInputIsRefused(t *testing.T) {
	if _, err := Read([]string{"-"}, false, endless{}); err == nil || !strings.Contains(err.Error(), "larger than 4 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestDirectories(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "my policies (2), new")
	err := os.CopyFS(dir, fstest.MapFS{
		"a.yml": {Data: []byte(policy)}, "empty.yaml": {}, "README.md": {Data: []byte("# {")}, "sub/b.yaml": {Data: []byte(network)},
	})
	if err != nil {
		t.Fatal(err)
	}
	for recursive, want := range map[bool]int{false: 1, true: 2} {
		if objects, err := Read([]string{dir}, recursive, nil); err != nil || len(objects) != want {
			t.Errorf("recursive %v: got %+v, %v", recursive, objects, err)
		}
	}
	for path, want := range map[string]string{t.TempDir(): "has no .yaml", filepath.Join(dir, "b.yaml"): "no such file"} {
		if _, err := Read([]string{path}, false, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestTheShippedManifestsAreRead(t *testing.T) {
	objects, err := Read([]string{"../../../../manifests/examples", "../../../../manifests/install.yaml"}, false, nil)
	if err != nil || !slices.ContainsFunc(objects, func(o Object) bool { return o.Ours }) {
		t.Errorf("got %d objects, %v", len(objects), err)
	}
}
