package dryrun

import (
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/resource"

	"github.com/sriov-sluice/sluice/pkg/cli/internal/manifest"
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
	other   = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: other}\ndata: {pfName: x}\n"
	network = "apiVersion: sriovnetwork.openshift.io/v1\nkind: SriovNetwork\nmetadata: {name: n1}\nspec:\n  resourceName: fast\n"
)

func edited(old, replacement string) string { return strings.Replace(policy, old, replacement, 1) }

const pool = "apiVersion: sriovnetwork.openshift.io/v1\nkind: SriovNetworkPoolConfig\nmetadata: {name: all}\nspec:\n"

// create reads files, and tries each of Sluice's objects in them as a new one.
func create(schemas Schemas, stdin string, files ...string) error {
	objects, err := manifest.Read(resource.FilenameOptions{Filenames: files}, strings.NewReader(stdin))
	if err != nil {
		return err
	}
	for _, object := range objects {
		if object.Ours() {
			if _, err := schemas.ApplyLocally(object, "sriov", nil); err != nil {
				return err
			}
		}
	}
	return nil
}

func TestMistakesAreNamed(t *testing.T) {
	const policyJSON = `{"apiVersion":"sriovnetwork.openshift.io/v1","kind":"SriovNetworkNodePolicy","metadata":{"name":"fast"},

"spec":{"nicSelector":{"pfName":["eth0"]},"nodeSelector":{},"numVfs":8,"resourceName":"fast"}}`
	schemas := Schemas{}
	for _, c := range []struct{ text, want string }{
		{
			other + "---\n" + edited("pfNames", "pfName"),
			`standard input, document 2, line 15: unknown field "spec.nicSelector.pfName"; did you mean "pfNames"?`,
		},
		{network + "  metaPluginsConfig: x\n", `line 6: unknown field "spec.metaPluginsConfig"; did you mean "metaPlugins"?`},
		{edited("numVfs", "numVFs"), `did you mean "numVfs"?`},
		{edited("    pfNames", "  pfNames"), `unknown field "spec.pfNames"; did you mean "spec.nicSelector.pfNames"?`},
		{edited("  name: fast", "  name: fast\n  namepsace: x"), `did you mean "namespace"?`},
		{edited("isRdma", "colour"), "the fields here are bridge, deviceType"},
		{
			edited("numVfs: 8", "numVfs: 8\n  bridge: {ovs: {bridge: {datapathType: "+strings.Repeat("é", 254)+"}}}"),
			"datapathType: may have at most 253 characters",
		},
		{edited("pfNames: [", "pfNames: ["+strings.Repeat("a, ", 256)), "pfNames: may have at most 256 entries, but has 257"},
		{edited(" {}", ""), "spec.nodeSelector is required; {} selects every node"},
		{edited(`"8086"`, "8086"), `spec.nicSelector.vendor: must be a string, but is the number 8086; write "8086", with the quotes`},
		{edited("{}", "{sriov: true}"), `write "true", with the quotes`},
		{pool + "  drain: {soak: 10}\n", "is the number 10; it must be a duration in h, m, s or ms"},
		{network + "  spoofChk: on\n", `must be a string, but is the boolean on`},
		{edited("[eth0]", "eth0"), `write ["eth0"]`},
		{edited("numVfs: 8", "numVfs: -1"), "must be at least 0"},
		{edited("numVfs: 8", "numVfs: 99999999999"), "out of range"},
		{policy + "  priority: 100\n", "must be at most 99"},
		{policy + "  deviceType: vfio\n", `"vfio" is not one of netdevice, vfio-pci`},
		{edited("name: fast", "name: Fast"), "must be lower-case"},
		{strings.Replace(policyJSON, `"fast"`, `"a\ud83d\ude00"`, 1), `metadata.name: "a😀" must be`},
		{pool + "  nodeSelector:\n  - matchLabels: {}\n", "line 5: spec.nodeSelector: must be a mapping, but is a list"},
		{pool + "  nodeSelector:\n    example.com/a: b\n", `example.com/a"; the fields here are matchExpressions, matchLabels`},
		{pool + "  drain: {windows: [{stazt: '22:00'}]}\n", `"spec.drain.windows[0].stazt"; did you mean "start"?`},
		{policyJSON, `document 1, line 3: unknown field`},
		{edited("  name: fast\n", "  labels: {}\n"), "line 3: metadata.name is required"},
		{edited("{}", "\n    a: b\n    example.com/rack: 7"), `line 9: spec.nodeSelector.example.com/rack: must be a string`},
		{edited(" [eth0]", "\n    - eth0\n    - eth1#7-3"), `line 12: spec.nicSelector.pfNames[1]: "eth1#7-3": the range ends before`},
		{policy + "  deviceType: vfio-pci\n", "line 12: spec.isRdma"},
		{pool + "  maxUnavailable: 1000001\n", `line 5: spec.maxUnavailable: "1000001"`},
		{pool + "  maxUnavailable: 99999999999\n", `line 5:`},
		{pool + "  maxUnavailable: [1]\n", `line 5: spec.maxUnavailable: must be a whole number or a string, but is a list`},
		{pool + "  drain:\n    windows:\n    - start: '22:00'\n", "line 7: spec.drain.windows[0].end is required"},
	} {
		if err := create(schemas, c.text, "-"); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestTheShippedExamplesAreValid(t *testing.T) {
	if err := create(Schemas{}, "", "../../../../manifests/examples"); err != nil {
		t.Error(err)
	}
}

func FuzzCreate(f *testing.F) {
	for _, text := range []string{policy, network, pool + "  maxUnavailable: 10%\n"} {
		f.Add(text)
	}
	schemas := Schemas{}
	f.Fuzz(func(t *testing.T, text string) {
		if err := create(schemas, text, "-"); err != nil && !strings.HasPrefix(err.Error(), "standard input") {
			t.Errorf("%q gives an error that names no file: %v", text, err)
		}
	})
}
