package cluster

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/transport"
)

// Metrics are samples as Prometheus stores them, so a histogram is its _bucket, _sum and _count.
type Metrics model.Vector

// Select keeps the samples of that name whose labels match. Labels come in pairs: "verdict", "denied".
func (m Metrics) Select(name string, labels ...string) Metrics {
	var selected Metrics
	for _, sample := range m {
		matches := string(sample.Metric[model.MetricNameLabel]) == name
		for i := 0; i < len(labels); i += 2 {
			matches = matches && string(sample.Metric[model.LabelName(labels[i])]) == labels[i+1]
		}
		if matches {
			selected = append(selected, sample)
		}
	}
	return selected
}

// Sum adds up what [Metrics.Select] keeps.
func (m Metrics) Sum(name string, labels ...string) float64 {
	sum := 0.0
	for _, sample := range m.Select(name, labels...) {
		sum += float64(sample.Value)
	}
	return sum
}

// ParseMetrics reads Prometheus's text format.
func ParseMetrics(t T, text string) Metrics {
	t.Helper()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	Must(t, err)
	var metrics Metrics
	for _, family := range families {
		samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, family)
		Must(t, err)
		metrics = append(metrics, samples...)
	}
	return metrics
}

// Scrape reads the metrics at a URL, as a ServiceAccount or, with nil, as anyone.
func Scrape(t T, url string, as *User) Metrics {
	t.Helper()
	caller := http.DefaultClient
	if as != nil {
		caller = &http.Client{Transport: transport.NewBearerAuthRoundTripper(as.credentials.Token, http.DefaultTransport)}
	}
	text, err := get(t.Context(), caller, url)
	Must(t, err)
	return ParseMetrics(t, text)
}

// letScraperIn also works under a release that has no such role, and asks for none.
func (c *Cluster) letScraperIn(t T) {
	t.Helper()
	c.scraper = c.ServiceAccount(t, "kube-public", "scraper")
	c.ensure(t, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "test-scraper"}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "gitonly-scraper"},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: c.scraper.Name}},
	})
}

func get(ctx context.Context, client *http.Client, url string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, Patience/4)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return "", err
	}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %s", url, response.Status, body)
	}
	return string(body), err
}
