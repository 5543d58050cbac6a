package lab

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"

	"k8s.io/client-go/rest"

	"github.com/sriov-sluice/sluice/manifests"
	"github.com/sriov-sluice/sluice/test/lab/controlplane"
)

// install creates what the operator and the agents need before they start.
func install(ctx context.Context, plane *controlplane.ControlPlane) error {
	var documents bytes.Buffer
	crds, err := fs.Glob(manifests.CRDs, "crds/*.yaml")
	if err != nil {
		return err
	}
	for _, name := range crds {
		crd, err := manifests.CRDs.ReadFile(name)
		if err != nil {
			return err
		}
		documents.Write(crd)
	}
	fmt.Fprintf(&documents, "---\n{apiVersion: v1, kind: Namespace, metadata: {name: %s}}\n", Namespace)
	if _, err := plane.Kubectl(ctx, &documents, "create", "--validate=false", "-f", "-"); err != nil {
		return err
	}
	_, err = plane.Kubectl(ctx, nil, "wait", "--for=condition=Established", "crd", "--all")
	return err
}

// OperatorConnection is how the operator reaches the API server.
func (c *Cluster) OperatorConnection(context.Context) (*rest.Config, error) {
	return c.RESTConfig(), nil
}

// AgentConnection is how a node's agent reaches the API server. The Node must exist.
func (c *Cluster) AgentConnection(context.Context, string) (*rest.Config, error) {
	return c.RESTConfig(), nil
}
