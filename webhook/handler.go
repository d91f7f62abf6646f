package webhook

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"strconv"
	"time"

	"golang.org/x/sync/semaphore"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/admission/wire"
	"gitonly.dev/gitonly/internal/guard/coverage"
	"gitonly.dev/gitonly/internal/guard/metrics"
	"gitonly.dev/gitonly/internal/guard/secretpath"
)

const (
	// maxBody fits two objects of the API server's largest size, even if JSON escapes quadruple them.
	maxBody = 24 << 20
	// bodyBudget bounds the memory that all bodies take at once.
	bodyBudget  = 4 * maxBody
	readTimeout = 30 * time.Second
)

var errTooLarge = fmt.Errorf("the review is larger than the limit of %d MiB", maxBody>>20)

// answerer answers one request. An error means that the guard could not decide, and leaves the write to the failure policy.
type answerer func(context.Context, *wire.Request) (wire.Response, error)

// handlers serve the webhooks, by path. ready tells whether the guard's caches have been filled, and isSecret whether a
// path has the secret that only the API server knows. Anyone can call the other paths, so those change nothing.
//
// A failure is an HTTP error, never a response: a response that does not allow denies, whatever the
// webhook's failure policy says.
func (g *guard) handlers(ready func() error, isSecret func(context.Context, string) bool) map[string]http.Handler {
	budget := semaphore.NewWeighted(bodyBudget)
	open := func(webhook string, answer answerer) http.HandlerFunc {
		duration := g.metrics.Duration.WithLabelValues(webhook)
		return func(w http.ResponseWriter, r *http.Request) {
			start, isProbe := time.Now(), false
			status, err := g.serve(w, r, ready, budget, func(ctx context.Context, request *wire.Request) (wire.Response, error) {
				isProbe = request.DryRun && request.Object.Group == v1alpha1.Group && request.New.Get("metadata", "name").Text() == coverage.ProbeName
				return answer(ctx, request)
			})
			if err != nil {
				g.metrics.Error(metrics.StageReview, err)
				http.Error(w, "gitonly: "+err.Error(), status)
			}
			if !isProbe {
				duration.Observe(time.Since(start).Seconds())
			}
		}
	}
	stranger := func(w http.ResponseWriter, r *http.Request) {
		g.metrics.Stranger(r.RemoteAddr)
		http.Error(w, "gitonly: only the API server may call this", http.StatusForbidden)
	}
	secret := func(handler http.Handler) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if isSecret(r.Context(), r.PathValue("secret")) {
				handler.ServeHTTP(w, r)
			} else {
				stranger(w, r)
			}
		}
	}
	return map[string]http.Handler{
		secretpath.Mutate + "{secret}":  secret(open("mutate", g.admit)),
		secretpath.Records + "{secret}": secret(open("records", g.admitRecordWrite)),
		secretpath.Hubs + "{secret}":    secret(open("hubs", g.noteCreation)),
		"/verify":                       open("validate", g.verify),
		"/verify-records":               open("records", g.verifyRecordWrite),
		"/":                             http.HandlerFunc(stranger),
	}
}

func (g *guard) serve(w http.ResponseWriter, r *http.Request, ready func() error, budget *semaphore.Weighted, answer answerer) (status int, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			g.metrics.Error(metrics.StageReview, fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
			status, err = http.StatusInternalServerError, errors.New("internal error; see the guard's log")
		}
	}()
	size := r.ContentLength
	switch {
	case r.Method != http.MethodPost:
		return http.StatusMethodNotAllowed, errors.New("a review must be sent with POST")
	case size > maxBody:
		return http.StatusRequestEntityTooLarge, errTooLarge
	case size < 0:
		size = maxBody
	}
	if err := ready(); err != nil {
		return http.StatusServiceUnavailable, fmt.Errorf("not ready: %w", err)
	}
	if err := budget.Acquire(r.Context(), size); err != nil {
		return http.StatusServiceUnavailable, fmt.Errorf("waiting for memory: %w", err)
	}
	defer budget.Release(size)

	// A caller that stalls must not keep its share of the budget.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(readTimeout))
	body, release, err := readBody(r)
	defer release()
	if errors.Is(err, errTooLarge) {
		return http.StatusRequestEntityTooLarge, err
	} else if err != nil {
		return http.StatusBadRequest, fmt.Errorf("reading the review: %w", err)
	}
	request, err := wire.Parse(body)
	if err != nil {
		return http.StatusBadRequest, err
	}
	response, err := answer(r.Context(), request)
	if err != nil {
		return http.StatusInternalServerError, fmt.Errorf("judging %s: %w", request.Object, err)
	}
	encoded, err := response.Encode(request)
	if err != nil {
		return http.StatusInternalServerError, err
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(encoded)))
	_, _ = w.Write(encoded) // The API server reports a lost answer itself.
	return http.StatusOK, nil
}
