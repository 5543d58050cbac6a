// Command image packs static binaries into an OCI image archive, without a Docker daemon.
//
//	go run ./hack/image -o FILE -tag NAME:TAG -arch amd64 BINARY...
//
// The same inputs give the same bytes. SOURCE_DATE_EPOCH sets the image's date.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"time"

	"github.com/sriov-sluice/sluice/hack/image/ociarchive"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run() error {
	var image ociarchive.Image
	output := flag.String("o", "", "archive to write")
	flag.StringVar(&image.Tag, "tag", "", "the image's NAME:TAG")
	flag.StringVar(&image.Arch, "arch", runtime.GOARCH, "the binaries' architecture")
	flag.StringVar(&image.Revision, "revision", "", "the commit they were built from")
	flag.Parse()
	image.Binaries = flag.Args()
	if *output == "" || image.Tag == "" || len(image.Binaries) == 0 {
		return errors.New("usage: image -o FILE -tag NAME:TAG [-arch ARCH] [-revision COMMIT] BINARY [BINARY ...]")
	}
	if epoch := os.Getenv("SOURCE_DATE_EPOCH"); epoch != "" {
		seconds, err := strconv.ParseInt(epoch, 10, 64)
		if err != nil {
			return fmt.Errorf("SOURCE_DATE_EPOCH: %w", err)
		}
		image.Created = time.Unix(seconds, 0)
	}
	return image.WriteFile(*output)
}
