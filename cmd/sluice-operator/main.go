// Command sluice-operator is described by its --help.
package main

import (
	"github.com/sriov-sluice/sluice/pkg/operator"
	"github.com/sriov-sluice/sluice/pkg/process"
)

func main() { process.Main(operator.Command()) }
