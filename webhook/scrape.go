package webhook

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/time/rate"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/rest"
	runtimemetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/guard/metrics"
)

const (
	// A token is reviewed again after a minute. For ten, its last answer stands in for a review that cannot be made.
	reviewEvery, rememberedFor = time.Minute, 10 * time.Minute
	reviewsPerSecond           = 5
)

// metricsFilter shows names only to a caller whose bearer token has the verb scrape. Anyone else gets the totals.
func (s *server) metricsFilter(*rest.Config, *http.Client) (metricsserver.Filter, error) {
	totals := promhttp.HandlerFor(metrics.WithoutNames(runtimemetrics.Registry), promhttp.HandlerOpts{})
	// Only tokens that were let in are remembered, so strangers cannot push one out, nor use up its reviews.
	letIn, strangers := cache.NewExpiring(), rate.NewLimiter(reviewsPerSecond, reviewsPerSecond)
	isLetIn := func(ctx context.Context, token string) bool {
		key := sha256.Sum256([]byte(token))
		reviewed, isKnown := letIn.Get(key)
		if at, _ := reviewed.(time.Time); time.Since(at) < reviewEvery || !isKnown && !strangers.Allow() {
			return isKnown
		}
		allowed, err := s.mayScrape(ctx, token)
		switch {
		case err != nil:
			s.metrics.Error(metrics.StageLookup, err)
			return isKnown
		case allowed:
			letIn.Set(key, time.Now(), rememberedFor)
		default:
			letIn.Delete(key)
		}
		return allowed
	}
	return func(_ logr.Logger, withNames http.Handler) (http.Handler, error) {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if token, has := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); has && isLetIn(r.Context(), token) {
				withNames.ServeHTTP(w, r)
			} else {
				totals.ServeHTTP(w, r)
			}
		}), nil
	}, nil
}

func (s *server) mayScrape(ctx context.Context, token string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}
	if err := s.live.Create(ctx, review); err != nil {
		return false, fmt.Errorf("reviewing a scraper's token: %w", err)
	}
	if user := review.Status.User; review.Status.Authenticated {
		return s.authorize(ctx, actor.User{Name: user.Username, UID: user.UID, Groups: user.Groups}, v1alpha1.VerbScrape, "")
	}
	return false, nil
}
