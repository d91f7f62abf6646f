package notify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/version"
)

const (
	formatSlack = "slack"
	sendTimeout = 10 * time.Second
	// longestRetryAfter keeps one wrong header from silencing a receiver for good.
	longestRetryAfter = time.Hour
)

// A redirect would turn the POST into a GET, or take the message to a host that the admin did not name.
var httpClient = &http.Client{Timeout: sendTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// endpoint is a receiver with its Secret read. No error of its has the URL, which often holds a token.
type endpoint struct {
	format string
	url    *url.URL
	signer *standardwebhooks.Webhook
}

// refusalError is an answer other than 2xx. Its body is left out, since it may repeat the URL.
type refusalError struct {
	status     int
	retryAfter time.Duration
}

func (r *refusalError) Error() string {
	return fmt.Sprintf("it answered %d %s", r.status, http.StatusText(r.status))
}

// isAboutMessage tells a message that will never be taken from a receiver that is down, or wrongly set up.
func (r *refusalError) isAboutMessage() bool {
	return r.status == http.StatusBadRequest || r.status == http.StatusRequestEntityTooLarge || r.status == http.StatusUnprocessableEntity
}

// resolve reads the Secret each time, so that it can be made or changed while the guard runs.
func resolve(ctx context.Context, reader client.Reader, namespace string, receiver config.Receiver) (endpoint, error) {
	address, key := receiver.URL, ""
	if receiver.SecretName != "" {
		var secret corev1.Secret
		if err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: receiver.SecretName}, &secret); err != nil {
			return endpoint{}, fmt.Errorf("reading its Secret: %w", err)
		}
		if address, key = string(secret.Data["url"]), string(secret.Data["key"]); address == "" {
			return endpoint{}, fmt.Errorf(`the Secret %s has no "url"`, receiver.SecretName)
		}
	}
	return newEndpoint(receiver.Format, address, key)
}

func newEndpoint(format, address, key string) (e endpoint, err error) {
	e.format = strings.ToLower(strings.TrimSpace(format))
	if e.format != "" && e.format != "json" && e.format != formatSlack {
		return e, fmt.Errorf("its format %q is neither json nor slack", format)
	}
	if e.url, err = url.Parse(strings.TrimSpace(address)); err != nil || e.url.Hostname() == "" || e.url.Scheme != "https" && e.url.Scheme != "http" {
		return e, errors.New("its URL is not an https or http URL")
	}
	if key = strings.TrimSpace(key); key != "" && e.format != formatSlack {
		if e.signer, err = standardwebhooks.NewWebhook(key); err != nil {
			return e, errors.New(`its Secret's "key" is not base64, with or without whsec_ before it`)
		}
	}
	return e, nil
}

func (e endpoint) send(ctx context.Context, m message, now time.Time) error {
	body, err := m.encode(e.format)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url.String(), bytes.NewReader(body))
	if err != nil {
		return e.withoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "gitonly/"+version.String())
	request.Header.Set(standardwebhooks.HeaderWebhookID, m.ID)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	if e.signer != nil {
		signature, err := e.signer.Sign(m.ID, now, body)
		if err != nil {
			return err
		}
		request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return e.withoutURL(err)
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, io.LimitReader(response.Body, 4096)) // That lets the connection be used again.
	if response.StatusCode/100 == 2 {
		return nil
	}
	return &refusalError{status: response.StatusCode, retryAfter: retryAfter(response.Header.Get("Retry-After"), now)}
}

// withoutURL hides the host too: some services put the token there.
func (e endpoint) withoutURL(err error) error {
	if failure, isURLError := errors.AsType[*url.Error](err); isURLError {
		err = failure.Err
	}
	return errors.New(strings.NewReplacer(e.url.String(), "(its URL)", e.url.Hostname(), "(its host)").Replace(err.Error()))
}

func retryAfter(header string, now time.Time) time.Duration {
	var delay time.Duration
	if seconds, err := strconv.ParseUint(strings.TrimSpace(header), 10, 32); err == nil {
		delay = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(header); err == nil {
		delay = at.Sub(now)
	}
	return min(max(delay, 0), longestRetryAfter)
}
