package operator

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/ptr"

	"github.com/sriov-sluice/sluice/pkg/protocol"
)

// leaseHolder reads who leads from the API server. It is empty if nobody does.
func (c *Config) leaseHolder(ctx context.Context) (string, error) {
	lease, err := c.Clients.Kube.CoordinationV1().Leases(c.Namespace).Get(ctx, protocol.LeaseName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	return ptr.Deref(lease.Spec.HolderIdentity, ""), nil
}

// ownLeaseLock gives up only a lease that is still this operator's, and tells at once when it no longer is.
//
// To give one up, client-go reads the Lease for its version, and clears the holder if it led at its last renewal.
// A leader that was frozen since then would clear its successor's lease as it exits.
// And client-go goes on trying to renew until its deadline, in which time that leader would evict pods beside its successor.
// If requests hang, it even ends the term only after a second deadline, for giving the lease up, and so after the lease has run out.
type ownLeaseLock struct {
	resourcelock.Interface
	// holder is the identity that Get last read. Update is guarded by the version read with it.
	holder string
	// onLost is called when a lease that was this operator's is read as another's, or is about to run out.
	onLost func()
	// expiry is nil until the lease has been written as this operator's.
	expiry *time.Timer
}

// noteWritten is told when a write began that succeeded. A standby counts the lease's duration from no earlier than that.
func (l *ownLeaseLock) noteWritten(record resourcelock.LeaderElectionRecord, began time.Time) {
	if l.expiry != nil {
		l.expiry.Stop()
	}
	if record.HolderIdentity == l.Identity() {
		// The last fifth is for requests that are on their way.
		safeFor := time.Duration(record.LeaseDurationSeconds) * time.Second * 4 / 5
		l.expiry = time.AfterFunc(safeFor-time.Since(began), l.onLost)
	}
}

func (l *ownLeaseLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if err != nil {
		return nil, nil, err
	}
	l.holder = record.HolderIdentity
	if l.expiry != nil && l.holder != "" && l.holder != l.Identity() {
		l.onLost()
	}
	return record, raw, nil
}

func (l *ownLeaseLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	began := time.Now()
	if err := l.Interface.Create(ctx, record); err != nil {
		return err
	}
	l.noteWritten(record, began)
	return nil
}

func (l *ownLeaseLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	if record.HolderIdentity == "" && l.holder != l.Identity() {
		return errors.New("the lease is another operator's by now")
	}
	began := time.Now()
	if err := l.Interface.Update(ctx, record); err != nil {
		return err
	}
	l.noteWritten(record, began)
	return nil
}
