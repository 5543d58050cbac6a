package network

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
)

const (
	cniVersion = "1.0.0"
	jsonSpace  = " \t\r\n"
)

type header struct {
	CNIVersion string `json:"cniVersion"`
	Name       string `json:"name"`
}

// plugin has the keys of the sriov, ib-sriov and ovs CNI plugins.
type plugin struct {
	Type          string                `json:"type"`
	Vlan          *int                  `json:"vlan,omitempty"`
	VlanQoS       *int                  `json:"vlanQoS,omitempty"`
	VlanProto     string                `json:"vlanProto,omitempty"`
	SpoofChk      string                `json:"spoofchk,omitempty"`
	Trust         string                `json:"trust,omitempty"`
	LinkState     string                `json:"link_state,omitempty"`
	MinTxRate     *int                  `json:"min_tx_rate,omitempty"`
	MaxTxRate     *int                  `json:"max_tx_rate,omitempty"`
	LogLevel      string                `json:"logLevel,omitempty"`
	LogFile       string                `json:"logFile,omitempty"`
	Bridge        string                `json:"bridge,omitempty"`
	MTU           int                   `json:"mtu,omitempty"`
	Trunk         []sriovv1.TrunkConfig `json:"trunk,omitempty"`
	InterfaceType string                `json:"interface_type,omitempty"`
	Capabilities  json.RawMessage       `json:"capabilities,omitempty"`
	IPAM          json.RawMessage       `json:"ipam"`
}

// CheckJSON says what is wrong with the JSON in a network of any kind.
func CheckJSON(spec sriovv1.NetworkSpec) error {
	_, err := (&network{spec: spec}).cniConfig()
	return err
}

// cniConfig is the text of a network's definition.
func (n *network) cniConfig() (string, error) {
	main := n.plugin
	var err error
	if main.IPAM, err = parseObject(n.spec.IPAM); err != nil {
		return "", fmt.Errorf("spec.ipam: %w", err)
	}
	if main.IPAM == nil {
		main.IPAM = json.RawMessage("{}")
	}
	if main.Capabilities, err = parseObject(n.spec.Capabilities); err != nil {
		return "", fmt.Errorf("spec.capabilities: %w", err)
	}
	chained, err := parseObjects(n.spec.MetaPlugins)
	if err != nil {
		return "", fmt.Errorf("spec.metaPlugins: %w", err)
	}

	head := header{CNIVersion: cniVersion, Name: n.Name}
	if len(chained) == 0 {
		return encode(struct {
			header
			plugin
		}{head, main})
	}
	plugins := []any{main}
	for _, next := range chained {
		plugins = append(plugins, next)
	}
	return encode(struct {
		header
		Plugins []any `json:"plugins"`
	}{head, plugins})
}

func encode(config any) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "    ")
	err := encoder.Encode(config)
	return strings.TrimSuffix(text.String(), "\n"), err
}

// parseObject reads one JSON object. Blank text gives nil.
func parseObject(text string) (json.RawMessage, error) {
	objects, err := parseObjects(text)
	switch {
	case err != nil || len(objects) == 0:
		return nil, err
	case len(objects) > 1:
		return nil, fmt.Errorf("must be one JSON object, but is %d", len(objects))
	}
	return objects[0], nil
}

// parseObjects reads comma-separated JSON objects.
func parseObjects(text string) ([]json.RawMessage, error) {
	if rest := strings.TrimLeft(text, jsonSpace); rest != "" && rest[0] != '{' {
		hint := ""
		if rest[0] == '[' {
			hint = "; leave out the square brackets"
		}
		return nil, fmt.Errorf("%s: must begin with {%s", position(text, len(text)-len(rest)), hint)
	}
	var objects []json.RawMessage
	err := json.Unmarshal([]byte("["+text+"]"), &objects)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		// The offset counts the bad byte, and the bracket in front.
		if at := int(syntax.Offset) - 2; at < len(text) {
			return nil, fmt.Errorf("%s: %w", position(text, max(at, 0)), err)
		}
		text = strings.TrimRight(text, jsonSpace)
		return nil, fmt.Errorf("%s: the JSON ends too early, or its brackets do not match", position(text, len(text)))
	}
	for i, object := range objects {
		if !bytes.HasPrefix(object, []byte("{")) {
			return nil, fmt.Errorf("item %d is not a JSON object", i+1)
		}
	}
	return objects, err
}

// position names the byte at offset as an editor would.
func position(text string, offset int) string {
	before := text[:offset]
	line := before[strings.LastIndexByte(before, '\n')+1:]
	return fmt.Sprintf("line %d, column %d", strings.Count(before, "\n")+1, utf8.RuneCountInString(line)+1)
}

// sameJSON ignores layout and the order of keys, so that a takeover rewrites no definition for those.
func sameJSON(a, b string) bool {
	decode := func(text string) (value any) {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		_ = decoder.Decode(&value) // it is valid
		return value
	}
	return a == b || json.Valid([]byte(a)) && json.Valid([]byte(b)) && reflect.DeepEqual(decode(a), decode(b))
}
