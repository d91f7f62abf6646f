package link

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/text/credential"
	"gitonly.dev/gitonly/internal/text/plain"
)

// reportEvery is how often a Spoke is written although it has no news but the time.
const reportEvery = 15 * time.Second

var (
	errNoGuard    = errors.New("it has no guard that can take a link: install gitonly's chart there, or upgrade it")
	errIsTheHub   = errors.New("it is the hub itself")
	errRouteIsNew = errors.New("its credentials have changed")
)

// spoke is one route's goroutine, and what outlasts its connections.
type spoke struct {
	*Link

	spec v1alpha1.SpokeSpec
	// id is the name of its Spoke.
	id    string
	route atomic.Pointer[route]
	// cluster has the UID of its Namespace kube-system, once that has been read.
	cluster atomic.Value
	// owners are those whose mirrors must be checked.
	owners  *dirty[v1alpha1.OwnerRef]
	retired chan struct{}

	// The rest belongs to the goroutine.
	status, reported v1alpha1.SpokeStatus
	// ranAt has the last few commits that each watched owner was seen to have applied.
	ranAt map[v1alpha1.OwnerRef][]string
}

func newSpoke(l *Link, spec v1alpha1.SpokeSpec) *spoke {
	return &spoke{
		Link: l, spec: spec, id: objectName(spec.Secret+spec.ConfigMap, spec), owners: newDirty[v1alpha1.OwnerRef](),
		retired: make(chan struct{}), ranAt: map[v1alpha1.OwnerRef][]string{},
	}
}

// retire is for a route whose Secret is gone.
func (s *spoke) retire() { close(s.retired) }

func (s *spoke) isRetired() bool {
	select {
	case <-s.retired:
		return true
	default:
		return false
	}
}

func (s *spoke) run(ctx context.Context) {
	var earlier v1alpha1.Spoke
	if s.hub.Get(ctx, client.ObjectKey{Name: s.id}, &earlier) == nil {
		s.status = earlier.Status
	}
	for pause := time.Duration(0); ctx.Err() == nil && !s.isRetired(); {
		began, err := time.Now(), s.serve(ctx)
		if ctx.Err() != nil || s.isRetired() || errors.Is(err, errRouteIsNew) {
			continue
		}
		if pause = min(max(2*pause, time.Second/2), reportEvery/3); time.Since(began) > reportEvery {
			pause = 0
		}
		s.fail(ctx, err)
		select {
		case <-ctx.Done():
		case <-time.After(wait.Jitter(pause, 0.2)):
		}
	}
}

// serve returns why the connection has ended.
func (s *spoke) serve(ctx context.Context) error {
	way := s.route.Load()
	if way.Fault != nil {
		return way.Fault
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c, err := connect(ctx, s, way)
	if err != nil {
		return err
	}
	s.status.IsHub = false
	return c.keep(ctx)
}

func (s *spoke) fail(ctx context.Context, err error) {
	if apierrors.IsForbidden(err) {
		err = fmt.Errorf("%w. Its identity needs the ClusterRole gitonly-hub there", err)
	}
	problem := plain.Shorten(plain.Line(credential.Redact(err.Error())), 500)
	if s.status.IsHub = errors.Is(err, errIsTheHub); s.status.IsHub {
		problem = ""
	}
	if problem != s.status.Problem {
		s.log.ErrorContext(ctx, "a spoke is not linked", "spoke", s.route.Load().Name, "problem", problem)
	}
	s.status.Problem = problem
	s.report(ctx)
}

// report writes the Spoke, if it has news or that is due.
func (s *spoke) report(ctx context.Context) {
	isNews := s.status.Problem != s.reported.Problem || s.status.IsHub != s.reported.IsHub || s.status.Mode != s.reported.Mode || !slices.Equal(s.status.Merges, s.reported.Merges)
	if !isNews && s.reported.ReportedAt != nil && time.Since(s.reported.ReportedAt.Time) < reportEvery || s.isRetired() {
		return
	}
	way := s.route.Load()
	s.status.Name, s.status.Server, s.status.ReportedAt, s.status.Owners = way.Name, credential.Redact(way.Server), new(metav1.Now()), 0
	for _, placed := range s.placed.Range {
		if placed == s {
			s.status.Owners++
		}
	}
	s.reported = *s.status.DeepCopy()
	record := &v1alpha1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: s.id}}
	if _, err := controllerutil.CreateOrUpdate(ctx, s.hub, record, func() error {
		record.Spec, record.Status = s.spec, s.reported
		return nil
	}); err != nil && ctx.Err() == nil {
		s.log.ErrorContext(ctx, "reporting on a spoke", "spoke", way.Name, "error", err)
	}
}

// compareCluster reports whether both spokes have given their UIDs, and whether those are equal. other may be nil.
func (s *spoke) compareCluster(other *spoke) (areKnown, areEqual bool) {
	if other == nil {
		return false, false
	}
	own, _ := s.cluster.Load().(string)
	theirs, _ := other.cluster.Load().(string)
	return own != "" && theirs != "", own == theirs
}

// isSameCluster is true also of another route to this spoke's API server. It takes both signs: clusters behind
// one proxy share a URL, and a spoke can claim any UID.
func (s *spoke) isSameCluster(other *spoke) bool {
	areKnown, areEqual := s.compareCluster(other)
	return other == s || areKnown && areEqual && other.route.Load().Server == s.route.Load().Server
}
