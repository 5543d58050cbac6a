// Command find-helm prints the path of Helm, and installs it first if need be.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/sriov-sluice/sluice/test/lab/kubebin"
)

func main() {
	helm, err := kubebin.FindHelm(context.Background(), kubebin.Options{Progress: os.Stderr})
	if err != nil {
		fmt.Fprintln(os.Stderr, "find-helm:", err)
		os.Exit(1)
	}
	fmt.Println(helm)
}
