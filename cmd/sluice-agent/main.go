// Command sluice-agent is described by its --help.
package main

import (
	"github.com/sriov-sluice/sluice/pkg/nodeagent"
	"github.com/sriov-sluice/sluice/pkg/process"
)

func main() { process.Main(nodeagent.Command()) }
