// Command kubectl-sluice is described by its --help.
package main

import "github.com/sriov-sluice/sluice/pkg/cli"

func main() { cli.Main() }
