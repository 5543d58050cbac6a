package labtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
)

func writeMain(t *testing.T, body string) {
	t.Helper()
	if err := os.WriteFile("main.go", []byte("package main\nfunc main() {"+body+"}\n"), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestBuild(t *testing.T) {
	root := t.TempDir()
	if err := os.CopyFS(root, fstest.MapFS{"go.mod": {Data: []byte("module example\n")}, "hello/main.go": {}}); err != nil {
		t.Fatal(err)
	}
	t.Chdir(filepath.Join(root, "hello"))

	for _, word := range []string{"old", "new"} {
		writeMain(t, `print("`+word+`")`)
		var wg sync.WaitGroup
		for range 3 {
			wg.Go(func() {
				program, err := Build(t.Context(), "./hello")
				if want := filepath.Join(root, "bin", "test", "hello"); err != nil || program != want {
					t.Errorf("got %q, %v; want %q", program, err, want)
					return
				}
				if out, err := exec.Command(program).CombinedOutput(); err != nil || string(out) != word {
					t.Errorf("the program printed %q, %v; want %q", out, err, word)
				}
			})
		}
		wg.Wait()
	}

	writeMain(t, "missing()")
	if _, err := Build(t.Context(), "./hello"); err == nil || !strings.Contains(err.Error(), "undefined: missing") {
		t.Errorf("got %v, want the compiler's message", err)
	}
}
