package notify

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
)

const (
	annotationProgress = v1alpha1.Group + "/progress"
	annotationReceiver = v1alpha1.Group + "/receiver"
	// leaseDuration outlasts one attempt. After it, another replica takes over from one that died while sending.
	leaseDuration = 2 * sendTimeout
)

// deliveryLease is a receiver's Lease. A replica holds it only while it sends one message, so there is no leader.
type deliveryLease struct {
	progress

	lease coordinationv1.Lease
}

// readLedger makes the Lease of a new receiver, which hears of what happens from start on.
func readLedger(ctx context.Context, cluster client.Client, key client.ObjectKey, receiver string, start time.Time) (*deliveryLease, error) {
	l := &deliveryLease{progress: progress{Floor: start.Truncate(time.Second)}}
	err := cluster.Get(ctx, key, &l.lease)
	if apierrors.IsNotFound(err) {
		l.lease.ObjectMeta = metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, Annotations: map[string]string{annotationReceiver: receiver}}
		l.encode()
		err = cluster.Create(ctx, &l.lease)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the Lease %s: %w", key, err)
	}
	var stored progress
	// A Lease that someone has spoiled starts afresh, as a deleted one does.
	if json.Unmarshal([]byte(l.lease.Annotations[annotationProgress]), &stored) == nil && !stored.Floor.IsZero() {
		l.progress = stored
	}
	return l, nil
}

func (l *deliveryLease) encode() {
	encoded, _ := json.Marshal(l.progress) // It has nothing that can fail to encode.
	metav1.SetMetaDataAnnotation(&l.lease.ObjectMeta, annotationProgress, string(encoded))
}

func (l *deliveryLease) isHeldByAnother(self string, now time.Time) bool {
	spec := l.lease.Spec
	holder := ptr.Deref(spec.HolderIdentity, "")
	return holder != "" && holder != self && spec.RenewTime != nil && now.Sub(spec.RenewTime.Time) < leaseDuration
}

// write stores the progress, and takes the Lease for holder or, if that is empty, releases it.
func (l *deliveryLease) write(ctx context.Context, cluster client.Client, holder string) error {
	l.encode()
	l.lease.Spec = coordinationv1.LeaseSpec{}
	if holder != "" {
		l.lease.Spec = coordinationv1.LeaseSpec{
			HolderIdentity: &holder, RenewTime: new(metav1.NowMicro()), LeaseDurationSeconds: new(int32(leaseDuration / time.Second)),
		}
	}
	if err := cluster.Update(ctx, &l.lease); err != nil {
		return fmt.Errorf("writing the Lease %s: %w", l.lease.Name, err)
	}
	return nil
}
