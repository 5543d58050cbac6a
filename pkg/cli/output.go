package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/spf13/cobra"
	yaml "go.yaml.in/yaml/v2"

	"github.com/sriov-sluice/sluice/pkg/cli/screen"
)

// The values of --output. The empty one is text.
const (
	formatJSON = "json"
	formatYAML = "yaml"
	formatWide = "wide"
	formatSVG  = "svg"
)

// format is the --output flag.
type format struct {
	name    string
	allowed []string
}

func addFormat(command *cobra.Command, more ...string) *format {
	f := &format{allowed: append([]string{formatJSON, formatYAML, formatWide}, more...)}
	command.Flags().VarP(f, "output", "o", "one of "+strings.Join(f.allowed, ", "))
	completeFlag(command, "output", cobra.FixedCompletions(f.allowed, cobra.ShellCompDirectiveNoFileComp))
	return f
}

func completeFlag(command *cobra.Command, name string, complete cobra.CompletionFunc) {
	_ = command.RegisterFlagCompletionFunc(name, complete) // fails only for a flag that does not exist
}

func (f *format) String() string { return f.name }
func (f *format) Type() string   { return "format" }

func (f *format) Set(name string) error {
	if !slices.Contains(f.allowed, name) {
		return fmt.Errorf("use one of %s", strings.Join(f.allowed, ", "))
	}
	f.name = name
	return nil
}

func (f *format) wide() bool  { return f.name == formatWide }
func (f *format) typed() bool { return f.name == formatJSON || f.name == formatYAML }

// emit writes a report, as a document or else as text lays it out.
func (a *app) emit(f *format, document any, text func(*screen.Page)) error {
	if !f.typed() {
		page := a.page()
		text(page)
		return page.Print()
	}
	data, err := json.MarshalIndent(document, "", "  ")
	if data = append(escapeUnsafe(data), '\n'); err == nil && f.name == formatYAML {
		data, err = toYAML(data)
	}
	if err == nil {
		_, err = a.Out.Write(data)
	}
	return err
}

// escapeUnsafe escapes what JSON allows in a string, but a terminal would act on.
func escapeUnsafe(data []byte) []byte {
	var safe bytes.Buffer
	for _, r := range string(data) {
		if r < 0x7f || !screen.Unsafe(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	return safe.Bytes()
}

// toYAML does not use JSONToYAML, whose parser refuses JSON's surrogate pairs.
func toYAML(data []byte) ([]byte, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var document any
	if err := decoder.Decode(&document); err != nil {
		return nil, err
	}
	return yaml.Marshal(document)
}
