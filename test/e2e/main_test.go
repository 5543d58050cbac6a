// Package e2e tests the operator and the agents together, on a real control plane with simulated hosts and kubelets.
package e2e

import (
	"testing"

	"github.com/sriov-sluice/sluice/test/lab/stage"
)

var planes stage.Planes //nolint:gochecknoglobals // TestMain has no other way to hand something to tests

func TestMain(m *testing.M) {
	defer planes.Close()
	m.Run()
}

// empty gives a parallel test a cluster with no operator.
func empty(t *testing.T) *stage.Stage {
	t.Helper()
	t.Parallel()
	return stage.New(t, &planes)
}

// operated gives a parallel test a cluster with an operator.
func operated(t *testing.T) *stage.Stage {
	t.Helper()
	s := empty(t)
	s.StartOperator(stage.OperatorOptions{})
	return s
}
