package discard

import (
	"context"
	"fmt"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/plugin/drift"
	"gitonly.dev/gitonly/internal/plugin/session"
)

// Deletion is an object that goes.
type Deletion struct {
	Object v1alpha1.ObjectRef `json:"object"`
	// Data is set if it may be the only copy of something.
	Data bool `json:"data,omitempty"`
	// With is the object whose deletion makes Kubernetes delete this one.
	With *v1alpha1.ObjectRef `json:"with,omitempty"`
}

func (p *Plan) addDeletions(ctx context.Context, s *session.Session, finding drift.Finding) error {
	for _, object := range finding.Doomed() {
		content, err := byref.Read(ctx, s.Client, object)
		if err != nil {
			return err
		}
		if finding.Type == drift.Release && content.Annotation("helm.sh/resource-policy") == "keep" {
			p.Notes = append(p.Notes, fmt.Sprintf("%s stays, as its chart asks.", object))
			continue
		}
		p.Deletions = append(p.Deletions, Deletion{Object: object, Data: finding.HoldsData(object, content)})
	}
	return nil
}
