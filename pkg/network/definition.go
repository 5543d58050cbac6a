package network

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
)

// DefinitionCRD is the CRD of NetworkAttachmentDefinitions, which comes with Multus.
const DefinitionCRD = "network-attachment-definitions.k8s.cni.cncf.io"

// definition is a NetworkAttachmentDefinition. It has no Go type here, so that an update keeps what others put in it.
type definition = *unstructured.Unstructured

func definitionResource() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "k8s.cni.cncf.io", Version: "v1", Resource: "network-attachment-definitions"}
}

func ownerOf(d definition) string { return d.GetAnnotations()[annotationOwner] }

// define returns what the network's definition should be, or nil if existing, which may be nil, is that already.
func (n *network) define(existing definition, config, resourcePrefix string) definition {
	next := existing.DeepCopy()
	if next == nil {
		next = &unstructured.Unstructured{}
		next.SetGroupVersionKind(definitionResource().GroupVersion().WithKind("NetworkAttachmentDefinition"))
		next.SetNamespace(n.target())
		next.SetName(n.Name)
	}
	annotations := map[string]string{}
	maps.Copy(annotations, next.GetAnnotations())
	annotations[annotationOwner], annotations[annotationResource] = n.id(), resourcePrefix+"/"+n.spec.ResourceName
	next.SetAnnotations(annotations)

	// An owner reference cannot cross namespaces. The finalizer does its job there.
	if owners := next.GetOwnerReferences(); n.target() == n.Namespace && !slices.ContainsFunc(owners, func(o metav1.OwnerReference) bool { return o.UID == n.UID }) {
		owners = slices.DeleteFunc(owners, func(o metav1.OwnerReference) bool { return o.Kind == n.kind && o.Name == n.Name })
		next.SetOwnerReferences(append(owners, metav1.OwnerReference{APIVersion: sriovv1.SchemeGroupVersion.String(), Kind: n.kind, Name: n.Name, UID: n.UID}))
	}
	if stored, _, _ := unstructured.NestedString(next.Object, "spec", "config"); !sameJSON(stored, config) {
		next.Object["spec"] = map[string]any{"config": config}
	}
	if existing != nil && equality.Semantic.DeepEqual(existing.Object, next.Object) {
		return nil
	}
	return next
}

// owns reports whether a definition of the network's name is the network's to delete.
func (n *network) owns(d definition, operatorNamespace string) bool {
	// Whoever can write a network can write its annotations, so they give no reach into other namespaces.
	if n.Namespace != operatorNamespace && d.GetNamespace() != n.Namespace {
		return false
	}
	// Older releases of sriov-network-operator mark only the network.
	return ownerOf(d) == n.id() || ownerOf(d) == "" && d.GetNamespace() == n.Annotations[annotationLastNamespace]
}
