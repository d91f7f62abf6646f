package argocd

import "gitonly.dev/gitonly/internal/gitops"

// FieldThatDeclares implements gitops.Embedder.
func (Engine) FieldThatDeclares(owner *gitops.Owner, subject gitops.Subject) string {
	details, _ := owner.Detail.(*detail)
	if details == nil || !subject.Ref.IsNamespace() || subject.Ref.Name != details.destinationNamespace || !details.labelsNamespace {
		return ""
	}
	return "spec.syncPolicy.managedNamespaceMetadata"
}
