// Package ledger stores the claims on each pool's slots in one ConfigMap a pool.
//
// Leader election does not stop a leader that was frozen from carrying on. So each leader stamps every
// ledger with a higher term before it admits anything, and claims are compare-and-swap: the old
// leader's next claim fails, and shows it the newer term.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/scheduler/decide"
	"github.com/sriov-sluice/sluice/pkg/scheduler/journal"
)

const (
	labelLedger    = sriovv1.GroupName + "/slots"
	annotationPool = sriovv1.GroupName + "/pool"
	annotationTerm = sriovv1.GroupName + "/term"
)

// ErrDeposed means that another operator has taken over.
var ErrDeposed = errors.New("another operator has taken over the drain slots")

// Ledger is one leader's hold on the ledgers. It is not safe for concurrent use.
type Ledger struct {
	client corev1client.ConfigMapInterface
	term   int64
	// stored has each pool's ledger as last read or written. It is nil when that is in doubt.
	stored map[string]*corev1.ConfigMap
}

// New returns a Ledger that takes over on first use.
func New(client corev1client.ConfigMapInterface) *Ledger { return &Ledger{client: client} }

// Claims returns the stored claims. They must not be changed.
func (l *Ledger) Claims(ctx context.Context) (decide.Claims, error) {
	if l.stored == nil {
		if err := l.load(ctx); err != nil {
			l.stored = nil
			return nil, err
		}
	}
	claims := decide.Claims{}
	for pool, ledger := range l.stored {
		claims[pool] = ledger.Data
	}
	return claims, nil
}

func (l *Ledger) load(ctx context.Context) error {
	list, err := l.client.List(ctx, metav1.ListOptions{LabelSelector: labelLedger})
	if err != nil {
		return fmt.Errorf("read the drain slots: %w", err)
	}
	l.stored = map[string]*corev1.ConfigMap{}
	var highest int64
	for i := range list.Items {
		ledger := &list.Items[i]
		l.stored[ledger.Annotations[annotationPool]], highest = ledger, max(highest, termOf(ledger))
	}
	switch {
	case l.term == 0:
		l.term = highest + 1
	case highest > l.term:
		return ErrDeposed
	}
	// The default pool's ledger always exists, so that the term outlasts every other pool.
	if l.stored[""] == nil {
		if err := l.write(ctx, "", nil); err != nil {
			return err
		}
	}
	for pool, ledger := range maps.Clone(l.stored) {
		if termOf(ledger) != l.term {
			if err := l.write(ctx, pool, ledger.Data); err != nil {
				return err
			}
		}
	}
	return nil
}

func termOf(ledger *corev1.ConfigMap) int64 {
	term, _ := strconv.ParseInt(ledger.Annotations[annotationTerm], 10, 64) // one that was tampered with counts as 0
	return term
}

// Store replaces a pool's claims, provided that nobody else has since Claims.
func (l *Ledger) Store(ctx context.Context, pool string, claims map[string]string) error {
	var err error
	if l.stored[pool] == nil {
		// A new ledger has nothing to compare with, so first see that no newer leader has stamped the default pool's.
		err = l.write(ctx, "", l.stored[""].Data)
	}
	if err == nil {
		err = l.write(ctx, pool, claims)
	}
	if err != nil {
		l.stored = nil
	}
	return err
}

// Drop deletes the ledger of a pool that is gone.
func (l *Ledger) Drop(ctx context.Context, pool string) error {
	ledger := l.stored[pool]
	if ledger == nil {
		return nil // Store has read the ledgers again since Claims, and found it gone
	}
	err := l.client.Delete(ctx, ledger.Name, *metav1.NewRVDeletionPrecondition(ledger.ResourceVersion))
	if err != nil && !apierrors.IsNotFound(err) {
		l.stored = nil
		return fmt.Errorf("delete the slots of pool %q: %w", pool, err)
	}
	delete(l.stored, pool)
	return nil
}

func (l *Ledger) write(ctx context.Context, pool string, claims map[string]string) error {
	name := "sluice-slots"
	if pool != "" {
		name = journal.Shorten(name+"-"+pool, validation.DNS1123SubdomainMaxLength)
	}
	next := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Name:        name,
			Labels:      map[string]string{labelLedger: "true"},
			Annotations: map[string]string{annotationPool: pool, annotationTerm: strconv.FormatInt(l.term, 10)},
		},
		Data: claims,
	}
	var err error
	if old := l.stored[pool]; old != nil {
		next.ResourceVersion = old.ResourceVersion
		next, err = l.client.Update(ctx, next, metav1.UpdateOptions{})
	} else {
		next, err = l.client.Create(ctx, next, metav1.CreateOptions{})
	}
	if err != nil {
		return fmt.Errorf("write the ConfigMap %s: %w", name, err)
	}
	l.stored[pool] = next
	return nil
}
