package kubebin

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// mirror is a local copy of the download sites. Each program's content is its name.
type mirror struct {
	files    map[string]string
	requests atomic.Int32
}

func (m *mirror) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.requests.Add(1)
	body, ok := m.files[r.URL.Path]
	if !ok {
		http.NotFound(w, r)
		return
	}
	fmt.Fprint(w, body)
}

func releasePath(program string) string {
	return "/v" + Version + "/bin/linux/" + runtime.GOARCH + "/" + program
}

// bareMachine has an empty PATH and cache, and can reach only the mirror.
func bareMachine(t *testing.T) (Options, *mirror) {
	t.Helper()
	m := &mirror{files: map[string]string{}}
	for _, program := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl", "kubelet"} {
		m.files[releasePath(program)] = program
		m.files[releasePath(program)+".sha256"] = fmt.Sprintf("%x", sha256.Sum256([]byte(program)))
	}

	var archive bytes.Buffer
	zip := gzip.NewWriter(&archive)
	files := tar.NewWriter(zip)
	for _, name := range []string{"LICENSE", "helm"} {
		headerErr := files.WriteHeader(&tar.Header{Name: "linux-" + runtime.GOARCH + "/" + name, Size: int64(len(name))})
		_, err := files.Write([]byte(name))
		check(t, errors.Join(headerErr, err))
	}
	check(t, errors.Join(files.Close(), zip.Close()))
	helm := "helm-v" + HelmVersion + "-linux-" + runtime.GOARCH + ".tar.gz"
	m.files["/"+helm] = archive.String()
	m.files["/"+helm+".sha256sum"] = fmt.Sprintf("%x  %s\n", sha256.Sum256(archive.Bytes()), helm)

	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	return Options{CacheDir: t.TempDir(), SearchPath: t.TempDir(), ReleaseURL: server.URL, HelmURL: server.URL}, m
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func addToPath(t *testing.T, opts Options, program, script string) {
	t.Helper()
	check(t, os.WriteFile(filepath.Join(opts.SearchPath, program), []byte("#!/bin/sh\n"+script), 0o755))
}

func wantContent(t *testing.T, path, want string) {
	t.Helper()
	got, err := os.ReadFile(path)
	check(t, err)
	if strings.TrimSpace(string(got)) != want {
		t.Errorf("%s holds %q, want %q", path, got, want)
	}
}

// fakeConda installs programs whose content is the channel and packages asked for.
const fakeConda = `mkdir -p "$5/bin" && cd "$5/bin" && shift 7
for p in kube-apiserver kube-controller-manager kube-scheduler kubectl kubelet; do echo "$@" >$p; chmod +x $p; done`

const fromConda = "conda-forge kubernetes-server=" + Version + " kubernetes-client=" + Version

func TestPathIsUsedOnlyWhenComplete(t *testing.T) {
	opts, _ := bareMachine(t)
	addToPath(t, opts, "kubectl", "")
	found, err := Find(t.Context(), opts)
	check(t, err)
	if want := filepath.Join(opts.CacheDir, "kubernetes-"+Version, "bin", "kubectl"); found.Kubectl != want {
		t.Errorf("with a lone kubectl on PATH got %s, want %s", found.Kubectl, want)
	}

	for _, program := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		addToPath(t, opts, program, "")
	}
	found, err = Find(t.Context(), opts)
	check(t, err)
	if want := filepath.Join(opts.SearchPath, "kubectl"); found.Kubectl != want {
		t.Errorf("with everything on PATH got %s, want %s", found.Kubectl, want)
	}
}

func TestConcurrentCallersDownloadOnce(t *testing.T) {
	opts, m := bareMachine(t)
	opts.Kubelet, opts.Helm = true, true
	var wg sync.WaitGroup
	for range 6 {
		wg.Go(func() {
			if _, err := Find(t.Context(), opts); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()

	found, err := Find(t.Context(), opts)
	check(t, err)
	wantContent(t, found.APIServer, "kube-apiserver")
	wantContent(t, found.ControllerManager, "kube-controller-manager")
	wantContent(t, found.Scheduler, "kube-scheduler")
	wantContent(t, found.Kubectl, "kubectl")
	wantContent(t, found.Kubelet, "kubelet")
	wantContent(t, found.Helm, "helm")
	if got := int(m.requests.Load()); got != len(m.files) {
		t.Errorf("%d requests for %d files", got, len(m.files))
	}
}

func TestUnverifiedDownloadLeavesNothing(t *testing.T) {
	path := releasePath("kube-apiserver")
	for name, tc := range map[string]struct {
		spoil func(files map[string]string)
		want  string
	}{
		"wrong checksum": {func(f map[string]string) { f[path] = "corrupt" }, "checksum mismatch"},
		"empty checksum": {func(f map[string]string) { f[path+".sha256"] = "" }, "checksum mismatch"},
		"no checksum":    {func(f map[string]string) { delete(f, path+".sha256") }, "404"},
	} {
		t.Run(name, func(t *testing.T) {
			opts, m := bareMachine(t)
			tc.spoil(m.files)
			if _, err := Find(t.Context(), opts); err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got error %v, want %q", err, tc.want)
			}
			left, err := os.ReadDir(filepath.Join(opts.CacheDir, "kubernetes-"+Version, "bin"))
			check(t, err)
			if len(left) > 0 {
				t.Errorf("left behind %v", left)
			}
		})
	}
}

func TestCondaComesBeforeDownload(t *testing.T) {
	for _, installer := range []string{"micromamba", "conda"} {
		t.Run(installer, func(t *testing.T) {
			opts, m := bareMachine(t)
			addToPath(t, opts, installer, fakeConda)
			found, err := Find(t.Context(), opts)
			check(t, err)
			wantContent(t, found.APIServer, fromConda)
			if n := m.requests.Load(); n > 0 {
				t.Errorf("made %d download requests", n)
			}
		})
	}
}

func TestCondaCompletesAnEarlierDownload(t *testing.T) {
	opts, _ := bareMachine(t)
	_, err := Find(t.Context(), opts)
	check(t, err)

	addToPath(t, opts, "micromamba", fakeConda)
	opts.Kubelet = true
	found, err := Find(t.Context(), opts)
	check(t, err)
	wantContent(t, found.APIServer, "kube-apiserver")
	wantContent(t, found.Kubelet, fromConda)
}

func TestFailedCondaFallsBackToDownload(t *testing.T) {
	opts, _ := bareMachine(t)
	addToPath(t, opts, "micromamba", fakeConda+"; exit 1")
	found, err := Find(t.Context(), opts)
	check(t, err)
	wantContent(t, found.APIServer, "kube-apiserver")
}

func TestErrorNamesEveryFailure(t *testing.T) {
	opts, m := bareMachine(t)
	clear(m.files)
	addToPath(t, opts, "conda", "echo nothing provides it; exit 1")
	_, err := Find(t.Context(), opts)
	if err == nil || !strings.Contains(err.Error(), "nothing provides it") || !strings.Contains(err.Error(), "404") {
		t.Errorf("got error %v, want conda's output and the download's status", err)
	}
}

func TestCacheDirFollowsEnvironment(t *testing.T) {
	want := t.TempDir()
	t.Setenv(CacheEnv, want)
	if got, err := CacheDir(); err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}
