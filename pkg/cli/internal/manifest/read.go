// Package manifest reads the files that people would give to kubectl apply, and refuses whatever the
// API server would, or would take in another sense than was meant.
package manifest

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on one file.
const (
	maxBytes = 4 << 20
	maxDepth = 64
	// maxAliased counts the values that YAML aliases expand to.
	maxAliased = 100_000
)

// Object is an object from a file.
type Object struct {
	// Where names the file, the document and the line.
	Where                 string
	Kind, Namespace, Name string
	// Ours is true for Sluice's kinds. Only those are checked and have a Spec, which is JSON.
	Ours bool
	Spec []byte
}

// Read reads files, directories and, for "-", stdin.
func Read(paths []string, recursive bool, stdin io.Reader) ([]Object, error) {
	schemas, err := loadSchemas()
	if err != nil {
		return nil, err
	}
	var objects []Object
	for _, path := range paths {
		files, err := expand(path, recursive)
		if err != nil {
			return nil, err
		}
		before := len(objects)
		for _, file := range files {
			found, err := readFile(file, stdin, schemas)
			if err != nil {
				return nil, err
			}
			objects = append(objects, found...)
		}
		// An empty pipe is more likely a generator that failed than a wish to change nothing.
		if len(objects) == before {
			return nil, fmt.Errorf("%s has no objects", displayName(path))
		}
	}
	return dropRepeats(objects)
}

func displayName(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

func expand(path string, recursive bool) ([]string, error) {
	if strings.Contains(path, "://") {
		return nil, fmt.Errorf("%s is a URL; download it first, or pipe it to -f -", path)
	}
	if info, err := os.Stat(path); path == "-" || err != nil || !info.IsDir() {
		return []string{path}, nil // reading it says what is wrong
	}
	var files []string
	err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", path, err)
		case entry.IsDir() && name != "." && !recursive:
			return fs.SkipDir
		case !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(name)):
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s has no .yaml, .yml or .json file; -R includes subdirectories", path)
	}
	return files, err
}

func readFile(path string, source io.Reader, schemas schemas) ([]Object, error) {
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		source = file
	}
	name := displayName(path)
	// Windows tools write UTF-16, or UTF-8 with a byte order mark.
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(source, unicode.BOMOverride(transform.Nop)), maxBytes+1))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	if len(data) > maxBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB", name, maxBytes>>20)
	}
	// Files that were joined keep their marks.
	documents, failure := parse(bytes.ReplaceAll(data, []byte("\n\ufeff"), []byte("\n")))
	var objects []Object
	for i, document := range documents {
		found, err := schemas.objects(document, fmt.Sprintf("%s, document %d", name, i+1), "", "")
		if err != nil {
			return nil, fmt.Errorf("%s, document %d, %w", name, i+1, err)
		}
		objects = append(objects, found...)
	}
	if failure != nil {
		return nil, fmt.Errorf("%s, document %d, %w", name, len(documents)+1, failure)
	}
	return objects, nil
}

func dropRepeats(objects []Object) ([]Object, error) {
	type identity struct{ kind, namespace, name string }
	seen := map[identity]Object{}
	var distinct []Object
	for _, object := range objects {
		id := identity{object.Kind, object.Namespace, object.Name}
		if first, repeated := seen[id]; !repeated || first.Ours != object.Ours {
			seen[id], distinct = object, append(distinct, object)
		} else if err := object.Repeats(first); err != nil {
			return nil, err
		}
	}
	return distinct, nil
}

// Repeats fails unless the object says the same as an earlier one of its name.
func (o Object) Repeats(first Object) error {
	if !bytes.Equal(first.Spec, o.Spec) {
		return fmt.Errorf("%s: %s %s is also at %s, with another spec; rename or remove one", o.Where, o.Kind, o.Name, first.Where)
	}
	return nil
}
