package plain

import "strings"

// ResponderBinding is the command that makes a user a responder in a namespace, or everywhere if it is empty.
func ResponderBinding(user, namespace string) string {
	return create(namespace, "rolebinding", "gitonly-responder-"+user) + " --clusterrole=gitonly-responder " + ShellWord("--user="+user)
}

// RoleAndBinding is the command line that gives a user some verbs on one object or, with no name, on all of a resource.
func RoleAndBinding(user, namespace string, verbs []string, resource, name string) string {
	kind, _, _ := strings.Cut(resource, ".")
	role := validName(strings.Join(verbs, "-") + "-" + strings.TrimSuffix(kind+"-"+name, "-") + "-" + user)
	rule := " --verb=" + strings.Join(verbs, ",") + " " + ShellWord("--resource="+resource)
	if name != "" {
		rule += " " + ShellWord("--resource-name="+name)
	}
	roleFlag := "--role="
	if namespace == "" {
		roleFlag = "--clusterrole="
	}
	return create(namespace, "role", role) + rule + " && " + create(namespace, "rolebinding", role) + " " + ShellWord(roleFlag+role) + " " + ShellWord("--user="+user)
}

// create starts the command that creates a role or a binding, which is cluster-wide if it has no namespace.
func create(namespace, kind, name string) string {
	if namespace == "" {
		return "kubectl create cluster" + kind + " " + ShellWord(validName(name))
	}
	return "kubectl -n " + ShellWord(namespace) + " create " + kind + " " + ShellWord(validName(name))
}

// validName replaces the characters that the name of a role or a binding must not have.
func validName(name string) string { return strings.NewReplacer("/", "-", "%", "-").Replace(name) }
