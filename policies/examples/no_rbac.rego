# RBAC changes only through Git: no window opens on it, and a wider window does not reach it.
package gitonly.custom

deny contains "break-glass does not apply to RBAC" if {
	input.object.group == "rbac.authorization.k8s.io"
	input.actor.kind == "person"
	relies_on_window
}

relies_on_window if input.window.action in {"open", "extend"}

relies_on_window if {
	input.window.open
	count(input.changes.declared) + count(input.changes.added) > 0
}
