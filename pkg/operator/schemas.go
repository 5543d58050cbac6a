package operator

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/informers"
	"github.com/sriov-sluice/sluice/pkg/prose"
)

const drainsCRD = "sriovnodedrains"

// neededFields has, for each CRD, fields that sriov-network-operator's CRD of the same name would prune.
func neededFields() map[string][]string {
	return map[string][]string{
		"sriovnetworknodestates":   {"spec.unclaimed", "spec.held", "status.pendingChange", "status.lastChange"},
		"sriovnetworknodepolicies": {"status.conditions", "status.readyNodes"},
		"sriovnetworkpoolconfigs":  {"spec.drain"},
		"sriovoperatorconfigs":     {"spec.devicePlugin"},
		drainsCRD:                  {"status.journal"},
	}
}

// crd is what matters of a CustomResourceDefinition.
type crd struct {
	metav1.ObjectMeta
	established bool
	lacks       []string
}

// schemas watches whether the served CRDs are Sluice's.
type schemas struct {
	log  *zap.Logger
	crds map[string]*informers.Cache[*crd]
}

func newSchemas(client dynamic.Interface, log *zap.Logger) *schemas {
	source := client.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
	s := &schemas{log: log, crds: map[string]*informers.Cache[*crd]{}}
	for plural, fields := range neededFields() {
		s.crds[plural] = informers.New(source, informers.Options[*unstructured.Unstructured, *crd]{
			Example: &unstructured.Unstructured{}, FieldSelector: "metadata.name=" + plural + "." + sriovv1.GroupName,
			Reduce: func(obj *unstructured.Unstructured) *crd { return reduceCRD(obj, fields) },
		})
	}
	return s
}

type schemaNode struct {
	Properties map[string]schemaNode `json:"properties"`
}

func reduceCRD(obj *unstructured.Unstructured, fields []string) *crd {
	var definition struct {
		Spec struct {
			Versions []struct {
				Name   string `json:"name"`
				Schema struct {
					Root schemaNode `json:"openAPIV3Schema"`
				} `json:"schema"`
			} `json:"versions"`
		} `json:"spec"`
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &definition) // what cannot be read counts as lacking
	var root schemaNode
	for _, version := range definition.Spec.Versions {
		if version.Name == sriovv1.SchemeGroupVersion.Version {
			root = version.Schema.Root
		}
	}
	return &crd{
		ObjectMeta: metav1.ObjectMeta{Name: obj.GetName(), ResourceVersion: obj.GetResourceVersion()},
		established: slices.ContainsFunc(definition.Status.Conditions, func(c metav1.Condition) bool {
			return c.Type == "Established" && c.Status == metav1.ConditionTrue
		}),
		lacks: slices.DeleteFunc(slices.Clone(fields), func(field string) bool {
			parent, child, _ := strings.Cut(field, ".")
			_, found := root.Properties[parent].Properties[child]
			return found
		}),
	}
}

// start watches the CRDs, and returns true once all exist that sriov-network-operator has too.
func (s *schemas) start(ctx context.Context, group *sync.WaitGroup) bool {
	var caches []informers.Runner
	for _, cache := range s.crds {
		caches = append(caches, cache)
	}
	if informers.Start(ctx, group, caches...) != nil {
		return false
	}
	var mu sync.Mutex
	var reported string
	report := func() {
		mu.Lock()
		defer mu.Unlock()
		if problem := s.problem(); problem != reported {
			if reported = problem; problem != "" {
				s.log.Error(problem)
			} else {
				s.log.Info("The CRDs are in order")
			}
		}
	}
	report()
	s.onChange(report)
	for plural := range s.crds {
		if plural != drainsCRD && !s.await(ctx, plural) {
			return false
		}
	}
	return true
}

func (s *schemas) get(plural string) *crd {
	return s.crds[plural].Get("", plural+"."+sriovv1.GroupName)
}

// await returns true once a CRD is served, or false if ctx ends first.
func (s *schemas) await(ctx context.Context, plural string) bool {
	served, done := context.WithCancel(ctx)
	defer done()
	s.crds[plural].OnTouch(func(c *crd) {
		if c.established {
			done()
		}
	})
	<-served.Done()
	return ctx.Err() == nil
}

func (s *schemas) onChange(fn func()) {
	for _, cache := range s.crds {
		cache.OnTouch(func(*crd) { fn() })
	}
}

// problem says what the served CRDs lack and how to fix that, or is empty.
func (s *schemas) problem() string {
	var faults []string
	for _, plural := range slices.Sorted(maps.Keys(s.crds)) {
		if c := s.get(plural); c == nil {
			faults = append(faults, plural+" is missing")
		} else if len(c.lacks) > 0 {
			faults = append(faults, plural+" lacks "+c.lacks[0])
		}
	}
	if len(faults) == 0 {
		return ""
	}
	return fmt.Sprintf("No policy is rendered and no drain starts, as the cluster's CRDs are not Sluice's (%s). "+
		"Run: kubectl apply --server-side --force-conflicts -f manifests/crds", prose.List(faults))
}
