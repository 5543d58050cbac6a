package kubebin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sriov-sluice/sluice/test/lab/proc"
)

// condaInstall adds the wanted programs to prefix. It installs beside prefix
// and renames, so that an interrupted run leaves nothing that looks finished.
// These are Go programs, which do not mind being moved.
func condaInstall(ctx context.Context, installer, prefix string, packages, wanted []string) error {
	staging := prefix + ".partial"
	if err := os.RemoveAll(staging); err != nil {
		return err
	}
	defer os.RemoveAll(staging)

	command := []string{installer, "create", "--yes", "--quiet", "--prefix", staging, "--override-channels", "--channel", "conda-forge"}
	if err := proc.Run(ctx, proc.Spec{Command: append(command, packages...), LogFile: prefix + ".log"}); err != nil {
		return err
	}
	paths, missing := locate(wanted, filepath.Join(staging, "bin"))
	if len(missing) > 0 {
		return fmt.Errorf("conda packages %v lack %v", packages, missing)
	}

	if _, err := os.Stat(prefix); errors.Is(err, fs.ErrNotExist) {
		return os.Rename(staging, prefix)
	}
	// Others may be using what an earlier download put there.
	binDir := filepath.Join(prefix, "bin")
	if err := os.MkdirAll(binDir, 0o755); err != nil {
		return err
	}
	for program, path := range paths {
		if err := os.Rename(path, filepath.Join(binDir, program)); err != nil {
			return err
		}
	}
	return nil
}
