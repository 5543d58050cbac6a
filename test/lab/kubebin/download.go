package kubebin

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/google/renameio/v2"
)

const (
	officialReleaseURL = "https://dl.k8s.io/release"
	officialHelmURL    = "https://get.helm.sh"
)

func (o Options) downloadKubernetes(ctx context.Context, binDir, program string) error {
	url := fmt.Sprintf("%s/v%s/bin/linux/%s/%s", cmp.Or(o.ReleaseURL, officialReleaseURL), Version, runtime.GOARCH, program)
	return writeProgram(binDir, program, func(w io.Writer) error {
		return fetchVerified(ctx, w, url, url+".sha256")
	})
}

func (o Options) downloadHelm(ctx context.Context, binDir, program string) error {
	platform := "linux-" + runtime.GOARCH
	url := fmt.Sprintf("%s/helm-v%s-%s.tar.gz", cmp.Or(o.HelmURL, officialHelmURL), HelmVersion, platform)
	var archive bytes.Buffer
	if err := fetchVerified(ctx, &archive, url, url+".sha256sum"); err != nil {
		return err
	}
	return writeProgram(binDir, program, func(w io.Writer) error {
		return extract(w, &archive, platform+"/"+program)
	})
}

// writeProgram makes the program appear only if fill succeeds.
func writeProgram(binDir, program string, fill func(io.Writer) error) error {
	if err := os.MkdirAll(binDir, 0o755); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(filepath.Join(binDir, program), renameio.WithTempDir(binDir), renameio.WithPermissions(0o755))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if err := fill(file); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// fetchVerified copies url to w. If it fails, what w received must be discarded.
func fetchVerified(ctx context.Context, w io.Writer, url, checksumURL string) error {
	var published strings.Builder
	if err := fetch(ctx, &published, checksumURL); err != nil {
		return err
	}
	// A file name may follow the digest.
	want, _, _ := strings.Cut(strings.TrimSpace(published.String()), " ")

	hash := sha256.New()
	if err := fetch(ctx, io.MultiWriter(w, hash), url); err != nil {
		return err
	}
	if got := hex.EncodeToString(hash.Sum(nil)); !strings.EqualFold(got, want) {
		return fmt.Errorf("checksum mismatch for %s: got %s, want %.64q", url, got, want)
	}
	return nil
}

func fetch(ctx context.Context, w io.Writer, url string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("get %s: %s", url, resp.Status)
	}
	if _, err := io.Copy(w, resp.Body); err != nil {
		return fmt.Errorf("get %s: %w", url, err)
	}
	return nil
}

// extract copies one member of a gzipped tar archive to w.
func extract(w io.Writer, archive io.Reader, member string) error {
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return fmt.Errorf("extract %s: %w", member, err)
	}
	for files := tar.NewReader(unzipped); ; {
		header, err := files.Next()
		if err != nil {
			return fmt.Errorf("extract %s: %w", member, err)
		}
		if header.Name == member {
			_, err := io.Copy(w, files)
			return err
		}
	}
}
