package removal

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	policyv1client "k8s.io/client-go/kubernetes/typed/policy/v1"
	"k8s.io/kubectl/pkg/drain"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/scheduler/decide"
)

const requestTimeout = 15 * time.Second

// send makes one request through kubectl's drain helper. Of that only the single-pod calls are
// used: the others poll, and may remove a pod's replacement.
func send(ctx context.Context, client kubernetes.Interface, removal decide.Removal) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	helper := drain.Helper{
		Ctx: ctx, Client: pinnedClient{client, removal.Pod.UID}, Out: io.Discard, ErrOut: io.Discard,
		GracePeriodSeconds: -1, // the pod's own; 0 would kill it at once
	}
	pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: removal.Pod.Namespace, Name: removal.Pod.Name}}
	if removal.Force {
		return helper.DeletePod(pod)
	}
	return helper.EvictPod(pod, policyv1.SchemeGroupVersion)
}

// classify says why the API server refused a request. With no cause, unsure says whether it may have worked anyway.
func classify(err error) (cause sriovv1.Cause, unsure bool) {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return "", true
	}
	switch code, message := status.Status().Code, status.Status().Message; {
	case apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause):
		return sriovv1.CauseDisruptionBudget, false
	case strings.Contains(message, "more than one PodDisruptionBudget"): // a 500, known only by its text
		return sriovv1.CauseMultipleBudgets, false
	case code >= http.StatusInternalServerError:
		return "", true
	case code == http.StatusNotFound, code == http.StatusConflict, code == http.StatusUnauthorized,
		code == http.StatusTooManyRequests && !strings.Contains(message, "denied the request"):
		return "", false
	default:
		return sriovv1.CauseEvictionDenied, false
	}
}

// pinnedClient makes the helper's requests hold only for the pod with one UID, which the helper does not.
type pinnedClient struct {
	kubernetes.Interface
	uid types.UID
}

func (c pinnedClient) CoreV1() corev1client.CoreV1Interface {
	return pinnedCore{c.Interface.CoreV1(), c.uid}
}

func (c pinnedClient) PolicyV1() policyv1client.PolicyV1Interface {
	return pinnedPolicy{c.Interface.PolicyV1(), c.uid}
}

type pinnedCore struct {
	corev1client.CoreV1Interface
	uid types.UID
}

func (c pinnedCore) Pods(namespace string) corev1client.PodInterface {
	return pinnedPods{c.CoreV1Interface.Pods(namespace), c.uid}
}

type pinnedPods struct {
	corev1client.PodInterface
	uid types.UID
}

func (c pinnedPods) Delete(ctx context.Context, name string, options metav1.DeleteOptions) error {
	options.Preconditions = &metav1.Preconditions{UID: &c.uid}
	return c.PodInterface.Delete(ctx, name, options)
}

type pinnedPolicy struct {
	policyv1client.PolicyV1Interface
	uid types.UID
}

func (c pinnedPolicy) Evictions(string) policyv1client.EvictionInterface { return c }

// Evict makes exactly one request. client-go's own obeys Retry-After ten times, and so can block for 100 s.
func (c pinnedPolicy) Evict(ctx context.Context, eviction *policyv1.Eviction) error {
	eviction.DeleteOptions.Preconditions = &metav1.Preconditions{UID: &c.uid}
	return c.RESTClient().Post().AbsPath("/api/v1").Namespace(eviction.Namespace).Resource("pods").Name(eviction.Name).
		SubResource("eviction").Body(eviction).MaxRetries(0).Do(ctx).Error()
}
